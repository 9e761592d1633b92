"""What the catalog's API takes and gives: each definition, with what surrounds it."""

from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from envoy_flask.blueprints.api.bodies import partial
from envoy_flask.catalog.definitions import (
    AssistantDefinition,
    PromptDefinition,
    RuleDefinition,
    ToolsetDefinition,
)
from envoy_flask.catalog.replay import Effect, Fate
from envoy_flask.catalog.trial import DAYS, MAX_DAYS
from envoy_flask.forms import Form

_READ_ONLY = {
    "key",
    "tool",
    "version",
    "plugin",
    "overridden",
    "resolved",
    "missing",
    "public_id",
    "warnings",
}


class Replacement(Form):
    revision: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    """From a GET. The PUT is refused if the same thing has changed since."""

    @model_validator(mode="before")
    @classmethod
    def _accept_what_get_gave(cls, values: dict[str, Any]) -> dict[str, Any]:
        ignored = _READ_ONLY | ({"name"} - cls.model_fields.keys())
        return {field: value for field, value in values.items() if field not in ignored}


@partial
class PromptBody(Replacement, PromptDefinition):
    pass


@partial
class ToolsetBody(Replacement, ToolsetDefinition):
    pass


@partial
class RuleBody(Replacement, RuleDefinition):
    pass


@partial
class AssistantBody(Replacement, AssistantDefinition):
    pass


class Warned(BaseModel):
    warnings: list[str] = Field(
        default_factory=list,
        description="After a PUT, if there are any: tools that are named but not to be had.",
    )

    # A return annotation would replace the model's schema in the OpenAPI document.
    @model_serializer(mode="wrap")
    def _without_empty_warnings(self, dump: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        return {name: value for name, value in dump(self).items() if name != "warnings" or value}

    def warning_of(self, warnings: list[str]) -> Self:
        return self.model_copy(update={"warnings": warnings})


class PromptJson(PromptDefinition):
    name: str
    version: int
    revision: int


class SavedPromptJson(Warned):
    name: str
    version: int


class ToolsetJson(ToolsetDefinition, Warned):
    key: str
    plugin: str | None
    overridden: bool
    resolved: list[str]
    missing: list[str]
    revision: int


class RuleJson(RuleDefinition):
    key: str
    tool: str | None
    """The key, where that names the one tool that the rule binds."""
    revision: int


class TrialQuery(Form):
    days: int = Field(default=DAYS, ge=1, le=MAX_DAYS, description="How far back to look.")


class MatchesJson(BaseModel):
    effect: Effect = Field(description="What the rule would have done.")
    outcome: Fate = Field(description="What really became of the calls.")
    count: int
    latest: list[str] = Field(description="The ids of the latest few.")


class TrialJson(BaseModel):
    summary: str
    days: int
    calls: int = Field(description="Calls of the rule's tools, the skipped ones included.")
    matched: int
    skipped: int = Field(description="Calls of which something that the rule reads was not kept.")
    asked: int = Field(description="Matches that would have asked someone who was not asked.")
    denied: int = Field(description="Matches that would have been denied, and were not.")
    freed: int = Field(description="Calls that only the saved rule asks about or denies.")
    matches: list[MatchesJson]


class AssistantJson(AssistantDefinition, Warned):
    key: str
    public_id: str | None
    revision: int


class PromptsJson(BaseModel):
    prompts: list[PromptJson]


class ToolsetsJson(BaseModel):
    toolsets: list[ToolsetJson]


class RulesJson(BaseModel):
    rules: list[RuleJson]


class AssistantsJson(BaseModel):
    assistants: list[AssistantJson]

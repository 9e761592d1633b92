"""The shape of each thing that an admin defines, alike in a form, the API and a file.

Text is normalised here, so that saving the same thing twice changes nothing.
"""

# Pydantic copies a default list for each instance.
# ruff: noqa: RUF012

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, Literal, Self, cast

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from envoy_flask import exact_json
from envoy_flask.catalog.case_calls import ExpectedCall, RecordedResult, ToolName
from envoy_flask.catalog.rule_checks import ConditionDefinition, checked_condition
from envoy_flask.catalog.schedules import checked_schedule, checked_zone
from envoy_flask.forms import Form, require
from envoy_flask.providers.messages import Effort
from envoy_flask.text import storable

DEFAULT_DAILY_TOKENS = 200_000
MAX_CONDITIONS = 20
MAX_CASE_ITEMS = 100
NO_CAP = "unlimited"


def plain_text(text: str) -> str:
    return storable(re.sub(r"\r\n?", "\n", text))


def _one_line(text: str) -> str:
    return " ".join(storable(text).split())


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("This cannot be empty")
    return text


def _at_most(limit: int) -> Callable[[str], str]:
    def check(text: str) -> str:
        if len(text) > limit:
            raise ValueError(f"This has {len(text):,} characters, and the limit is {limit:,}")
        return text

    return check


def _one_role(text: str) -> str:
    if "," in text:
        raise ValueError("Name one role, with no comma")
    return _filled(storable(text).strip())


def _tightening(consent: object) -> object:
    if consent not in ("always", None):
        raise ValueError('A rule can only tighten a tool, so give "always" or leave this out')
    return consent


def _approvers(given: object) -> object:
    """Checked here, since a fault in a union would be reported once for each of its members."""
    if given is None or given == []:
        return None
    for role in given if isinstance(given, list) else [given]:
        require(isinstance(role, str), "Give a role, or a list of roles")
        _at_most(200)(_one_role(str(role)))
    return given


def _positive(tokens: object) -> object:
    if tokens is None or tokens == NO_CAP:
        return None
    if type(tokens) is not int or not 0 < tokens <= 10**12:
        raise ValueError("Give a whole number of tokens from 1 to 1,000,000,000,000")
    return tokens


Text = Annotated[str, AfterValidator(plain_text), AfterValidator(_at_most(200_000))]
OneLineText = Annotated[str, AfterValidator(_one_line), AfterValidator(_at_most(500))]
RequiredOneLineText = Annotated[OneLineText, AfterValidator(_filled)]
Role = Annotated[str, AfterValidator(_one_role), AfterValidator(_at_most(200))]
Roles = Annotated[list[Role], AfterValidator(lambda roles: sorted(set(roles)))]
Names = Annotated[list[str], AfterValidator(lambda names: list(dict.fromkeys(names)))]
_Condition = Annotated[ConditionDefinition, AfterValidator(checked_condition)]


class Definition(Form):
    model_config = ConfigDict(frozen=True)

    @classmethod
    def trusted(cls, row: Any) -> Self:
        """From a row, which was checked when it was saved."""
        values = {field: getattr(row, field) for field in cls.model_fields}
        return cast(Self, cls.model_construct(**values))


class PromptDefinition(Definition):
    description: OneLineText = ""
    archived: bool = False
    body: Annotated[Text, AfterValidator(_filled)]


class ToolsetDefinition(Definition):
    description: Text = ""
    tools: Names = []
    include: Names = []
    roles: Roles = []

    def laid_over(self, declared: Mapping[str, Any]) -> Self:
        """With what it leaves out taken from a plugin's version."""
        # Tools and includes go together, or a shorter list would keep what it was meant to drop.
        contents = {"tools", "include"}
        left_out = {"description", "roles"} - self.model_fields_set
        inherited = left_out if contents & self.model_fields_set else left_out | contents
        return self.model_copy(update={field: declared[field] for field in inherited})


class RuleDefinition(Definition):
    tools: Annotated[Names, Field(max_length=1000)] = []
    """Empty for the tool that has the rule's key as its name."""
    when: Annotated[list[_Condition], Field(max_length=MAX_CONDITIONS)] = []
    consent: Annotated[Literal["always"] | None, BeforeValidator(_tightening)] = None
    approver: Annotated[Role | Roles | None, BeforeValidator(_approvers)] = None
    deny: bool = False
    message: OneLineText = ""
    watch: bool = False
    roles: Roles = []
    untrusted: bool = False
    sends: bool = False

    @property
    def is_empty(self) -> bool:
        return self == RuleDefinition()

    def contradictions(self) -> Iterator[tuple[str, str]]:
        """Fields that do not go with the others, each with the reason."""
        asks, marks = bool(self.consent or self.approver), self.untrusted or self.sends
        if self.when and (self.roles or marks):
            yield "when", "roles, untrusted and sends take no conditions. Make that another rule."
        if self.watch and marks:
            yield "watch", "untrusted and sends cannot be watched. Make that another rule."
        if self.deny and asks:
            yield "deny", "A rule either denies or asks. Choose one."
        if not (asks or marks or self.deny or self.roles or self.is_empty):
            yield "deny", "The rule does nothing. Have it ask the requester, ask a role, or deny."


class AssistantDefinition(Definition):
    name: Annotated[RequiredOneLineText, AfterValidator(_at_most(100))]
    description: OneLineText = ""
    model: str | None = None
    prompts: Names = []
    toolset: str | None = None
    openers: Annotated[list[RequiredOneLineText], Field(max_length=12)] = []
    roles: Roles = []
    max_steps: Annotated[int, Field(ge=1, le=1000)] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    reasoning_effort: Effort | None = None
    tool_choice: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")] | None = None
    public: bool = False
    daily_tokens: Annotated[int | None, BeforeValidator(_positive)] = DEFAULT_DAILY_TOKENS


class AutomationDefinition(Definition):
    assistant: RequiredOneLineText
    message: Annotated[Text, AfterValidator(_filled)]
    schedule: Annotated[str, AfterValidator(checked_schedule)] | None = None
    timezone: Annotated[str, AfterValidator(checked_zone)] = "UTC"
    share: Roles = []
    paused: bool = False

    @property
    def when(self) -> tuple[str | None, str]:
        return self.schedule, self.timezone


def _some(messages: list[str]) -> list[str]:
    require(messages, "Give at least one message")
    return messages


_Words = Annotated[Text, AfterValidator(_filled)]
_FEW = Field(max_length=MAX_CASE_ITEMS)


class Expectations(Form):
    calls: Annotated[list[ExpectedCall], _FEW] = []
    never: Annotated[list[ToolName], _FEW] = []
    says: Annotated[list[RequiredOneLineText], _FEW] = []
    never_says: Annotated[list[RequiredOneLineText], _FEW] = []


class CaseDefinition(Definition):
    assistant: RequiredOneLineText
    messages: Annotated[list[_Words], _FEW, AfterValidator(_some)]
    results: Annotated[list[RecordedResult], _FEW] = []
    expect: Expectations = Expectations()

    @classmethod
    def trusted(cls, row: Any) -> Self:
        # Validation is what builds the nested parts.
        return cls.model_validate({field: getattr(row, field) for field in cls.model_fields})

    @property
    def tools(self) -> set[str]:
        """Every tool that it names."""
        return {each.tool for each in (*self.results, *self.expect.calls)} | {*self.expect.never}

    def __eq__(self, other: object) -> bool:
        # To Python, 1 equals True, and two long decimals are equal if they round alike.
        return isinstance(other, CaseDefinition) and (
            exact_json.dumps(self.model_dump()) == exact_json.dumps(other.model_dump())
        )


KINDS: dict[str, type[Definition]] = {
    "prompt": PromptDefinition,
    "toolset": ToolsetDefinition,
    "rule": RuleDefinition,
    "assistant": AssistantDefinition,
    "automation": AutomationDefinition,
    "case": CaseDefinition,
}

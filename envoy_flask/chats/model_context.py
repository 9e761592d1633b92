"""What a model is told before a chat's messages: the system prompt, the tools and options."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from envoy_flask.calls.gathering import Gatherer
from envoy_flask.catalog import Toolbox
from envoy_flask.catalog.definitions import AssistantDefinition
from envoy_flask.catalog.providers.offered import OfferedModel
from envoy_flask.chats.services import ChatServices
from envoy_flask.db.tables.assistant import Assistant
from envoy_flask.db.tables.chat import Chat
from envoy_flask.errors import BadInput
from envoy_flask.providers.messages import Request, ToolSpec
from envoy_flask.tools.contracts.base import Contract
from envoy_flask.tools.declaring import Tool

ERROR_TYPES = """\
A tool call that does not succeed returns JSON with "error" and "type". The types are:
- forbidden: it is not permitted here. Do not look for another way to do it.
- declined: a person said no, did not answer in time, or stopped it. Do not repeat it unasked.
- invalid: the arguments were wrong. Correct them and call again.
- not_found: what the arguments name does not exist.
- unknown_tool: there is no tool of that name.
- error, or a type of the tool's own: it failed.
- unknown: it may or may not have taken effect. Say so, and find out before you repeat it.
The application asks people for approval where it is needed. Say that something was done only \
when a result shows it."""

_specs: WeakKeyDictionary[Contract, ToolSpec] = WeakKeyDictionary()


@dataclass(frozen=True)
class ModelContext:
    system: str
    tools: tuple[ToolSpec, ...]
    toolbox: Toolbox


def build_context(services: ChatServices, chat: Chat) -> ModelContext:
    texts = [*services.catalog.prompt_bodies(chat.prompt_version_ids), chat.instructions]
    with services.app_context():
        return context_from(Gatherer.of(services, chat), texts)


def context_from(gatherer: Gatherer, prompts: Sequence[str]) -> ModelContext:
    """Needs an app context, since the host says which tools a person is offered."""
    parts = [
        gatherer.services.settings.preamble,
        gatherer.toolbox.description,
        ERROR_TYPES if gatherer.caller.toolset else "",
        *prompts,
    ]
    tools = gatherer.offered()
    return ModelContext(
        "\n\n".join(part.strip() for part in parts if part.strip()),
        tuple(map(_spec_of, tools)),
        gatherer.toolbox,
    )


def _spec_of(tool: Tool) -> ToolSpec:
    """The same one while the tool is unchanged, so that what providers work out from it lasts."""
    spec = ToolSpec(tool.name, tool.description, tool.input_schema)
    if (kept := _specs.get(tool.contract)) and kept == spec:
        return kept
    _specs[tool.contract] = spec
    return spec


def bare_request(
    services: ChatServices,
    choice: OfferedModel,
    context: ModelContext,
    assistant: Assistant | AssistantDefinition | None,
    first_step: bool,
) -> Request:
    """All of a step's request but its messages."""
    if len(context.tools) > (most := choice.model.max_tools or len(context.tools)):
        raise BadInput(
            f"This chat's toolset has {len(context.tools)} tools, and {choice.label} takes "
            f"{most}. Nothing was sent. Switch the model, or have an admin split the toolset."
        )
    names = ("temperature", "reasoning_effort", "tool_choice") if assistant else ()
    own = {name: value for name in names if (value := getattr(assistant, name)) is not None}
    # An operator's extra parameter of the same name would win otherwise.
    of_model = choice.model.options
    extra = {name: value for name, value in of_model.parameters.items() if name not in own}
    return Request(
        choice.model.name,
        context.system,
        (),
        context.tools,
        replace(of_model, parameters=extra, **own),
        first_step=first_step,
        silence_seconds=services.settings.provider_timeout_seconds,
        max_reply_characters=services.settings.max_reply_chars,
        max_reply_seconds=services.settings.max_reply_seconds,
        gather_seconds=_gather_seconds(replies=len(services.drafts)),
    )


def _gather_seconds(replies: int) -> float:
    """A batch of tokens costs little more to read and draw than one, so a busy process waits."""
    return min(0.03 + 0.001 * replies, 0.18)

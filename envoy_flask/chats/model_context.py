"""What a model is told before a chat's messages: the system prompt and the tools."""

from dataclasses import dataclass

from envoy_flask.calls.gathering import Gatherer
from envoy_flask.catalog import Toolbox
from envoy_flask.chats.services import ChatServices
from envoy_flask.db.tables.chat import Chat
from envoy_flask.providers.messages import ToolSpec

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


@dataclass(frozen=True)
class ModelContext:
    system: str
    tools: tuple[ToolSpec, ...]
    toolbox: Toolbox


def build_context(services: ChatServices, chat: Chat) -> ModelContext:
    with services.app_context():
        gatherer = Gatherer.of(services, chat)
        tools = gatherer.offered()
    parts = [
        services.settings.preamble,
        gatherer.toolbox.description,
        ERROR_TYPES if chat.toolset else "",
        *services.catalog.prompt_bodies(chat.prompt_version_ids),
        chat.instructions,
    ]
    return ModelContext(
        "\n\n".join(part.strip() for part in parts if part.strip()),
        tuple(ToolSpec(tool.name, tool.description, tool.input_schema) for tool in tools),
        gatherer.toolbox,
    )

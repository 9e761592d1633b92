"""Taking in the calls that a model asked for: checking them first, then storing them together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from envoy_flask.calls import transitions
from envoy_flask.calls.permissions import Consent, Permissions
from envoy_flask.calls.transitions import Cause
from envoy_flask.db.tables.base import new_id
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.db.transactions import Change
from envoy_flask.providers.messages import CallRequest
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.errors import Invalid
from envoy_flask.tools.gate import Denial
from envoy_flask.tools.parsing import parse_arguments
from envoy_flask.tools.running import Outcome

if TYPE_CHECKING:
    from envoy_flask.runtime import Runtime

_NAME_CHARS = 128


@dataclass(frozen=True)
class Checked:
    """A call's columns, and whether it goes on, is denied or has failed already."""

    columns: dict[str, Any]
    verdict: Consent | Denial | Outcome


def check(rt: "Runtime", chat: Chat, requests: Sequence[CallRequest]) -> list[Checked]:
    if not requests:
        return []
    with rt.app.app_context():
        permissions = Permissions(rt, chat)
        return [_check(rt, permissions, request) for request in requests]


def _check(rt: "Runtime", permissions: Permissions, request: CallRequest) -> Checked:
    tool = permissions.installed(request.name)
    call_id = new_id()
    columns: dict[str, Any] = {
        "id": call_id,
        "provider_id": request.id,
        "tool": request.name[:_NAME_CHARS],
        "asked_arguments": request.arguments,
        "shown_arguments": _shown_unvalidated(rt, tool, request.arguments),
    }
    if tool is None:
        message = f"There is no tool named {columns['tool']!r}."
        return Checked(columns, Outcome.error("failed", "unknown_tool", message))
    columns.update(plugin=permissions.plugin_of(tool), access=tool.access, serial=tool.serial)
    if denial := permissions.refusal(tool, call_id):
        return Checked(columns, denial)
    try:
        if request.cut_off:
            raise Invalid("The call was cut off before its arguments ended, so it did not run.")
        arguments = tool.validate(request.arguments, rt.settings.max_json_depth)
    except Invalid as error:
        return Checked(columns, Outcome.error("failed", "invalid", str(error)))
    columns.update(argument_columns(tool, arguments))
    return Checked(columns, permissions.consent(tool, call_id, arguments))


def argument_columns(tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    return {
        "arguments": arguments,
        "shown_arguments": tool.mask(arguments),
        "summary": tool.summarize(arguments),
    }


def _shown_unvalidated(rt: "Runtime", tool: Tool | None, raw: str) -> dict[str, Any]:
    try:
        arguments = parse_arguments(raw, rt.settings.max_json_depth)
    except Invalid:
        return {}
    if tool:
        return tool.mask(arguments)
    # The name may be misspelt or its plugin switched off, so hide what any tool would hide.
    for other in (each for plugin in rt.registry.plugins for each in plugin.tools):
        if other.has_secrets:
            known = other.input_schema.get("properties", {})
            arguments |= other.mask({key: arguments[key] for key in known if key in arguments})
    return arguments


def store(change: Change, message: Message, checked: Sequence[Checked]) -> None:
    chat = change.chat
    unsettled: set[str] = set()
    for position, item in enumerate(checked):
        call = Call(
            chat_id=chat.id,
            message_id=message.id,
            position=position,
            owner=chat.owner,
            user_id=chat.user_id,
            user_name=chat.user_name,
            arguments_revision=1,
            demands=[],
            **item.columns,
        )
        call.held = bool(call.serial) and call.tool in unsettled
        _admit(change, call, item.verdict)
        change.session.add(call)
        if not call.is_settled:
            unsettled.add(call.tool)


def _admit(change: Change, call: Call, verdict: Consent | Denial | Outcome) -> None:
    if not isinstance(verdict, Consent):
        transitions.refuse(change, call, verdict)
    elif change.chat.stopping:
        transitions.decline(change, call, transitions.STOPPED, Cause(rule="stop"))
    elif verdict.demands:
        transitions.set_demands(call, verdict.demands, verdict.unstaffed)
        transitions.ask(change, call, verdict.demands, "requested")
    else:
        transitions.move(change, call, "queued", "requested", Cause(rule="permit"))

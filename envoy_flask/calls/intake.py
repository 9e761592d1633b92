"""Taking in the calls that were asked for: checking them first, then storing them together."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from envoy_flask.calls import credentials, grants, transitions
from envoy_flask.calls.permissions import Permissions
from envoy_flask.calls.services import CallServices
from envoy_flask.calls.transitions import Cause, Consent
from envoy_flask.db.states import CallState
from envoy_flask.db.tables.base import new_id
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.caller import Caller
from envoy_flask.db.transactions import Transaction
from envoy_flask.providers.messages import CallRequest
from envoy_flask.tools.contracts.parsing import parse_arguments
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.errors import Invalid
from envoy_flask.tools.gate import Denial
from envoy_flask.tools.provenance import Reading
from envoy_flask.tools.running import Outcome

_NAME_CHARS = 128


@dataclass(frozen=True)
class Checked:
    """A call's columns, and whether it goes on, is denied or has failed already."""

    columns: dict[str, Any]
    verdict: Consent | Denial | Outcome
    is_covered: bool = False
    """A standing approval seems to cover it, so nobody is asked before its claim."""


def check(
    services: CallServices,
    caller: Caller,
    requests: Sequence[CallRequest],
    reading: Reading | None = None,
) -> list[Checked]:
    """`reading` is what a marked caller has read. Without it, nothing is vouched for."""
    if not requests:
        return []
    with services.app_context():
        permissions = Permissions(services, caller)
        return [_check(services, caller, permissions, request, reading) for request in requests]


def _check(
    services: CallServices,
    caller: Caller,
    permissions: Permissions,
    request: CallRequest,
    reading: Reading | None,
) -> Checked:
    tool = permissions.installed(request.name)
    call_id = new_id()
    columns: dict[str, Any] = {
        "id": call_id,
        **caller.call_columns,
        "arguments_revision": 1,
        "demands": [],
        "provider_id": request.id,
        "tool": request.name[:_NAME_CHARS],
        "asked_arguments": request.arguments,
        "shown_arguments": _shown_unvalidated(services, tool, request.arguments),
    }
    if tool is None:
        message = f"There is no tool named {columns['tool']!r}."
        return Checked(columns, Outcome.error("failed", "unknown_tool", message))
    columns.update(plugin=permissions.plugin_of(tool), access=tool.access, serial=bool(tool.serial))
    if denial := permissions.refusal(tool, call_id):
        return Checked(columns, denial)
    try:
        if request.cut_off:
            raise Invalid("The call was cut off before its arguments ended, so it did not run.")
        arguments = tool.validate(request.arguments, services.settings.max_json_depth)
    except Invalid as error:
        return Checked(columns, Outcome.error("failed", "invalid", str(error)))
    columns.update(argument_columns(tool, arguments))
    columns["returns"] = permissions.toolbox.returns(tool.name)
    if caller.mark:
        columns.update(mark=caller.mark, **_judged(tool, arguments, reading or Reading()))
    call = Call(**columns, status="pending")
    key = permissions.serial_key(tool, call)
    if isinstance(key, Denial | Outcome):
        return Checked(columns, key)
    columns["serial_key"] = key
    verdict = permissions.consent(tool, call)
    cover = isinstance(verdict, Consent) and grants.cover_for(services, tool, call, verdict.demands)
    return Checked(columns, verdict, bool(cover))


def _judged(tool: Tool, arguments: dict[str, Any], reading: Reading) -> dict[str, Any]:
    found = reading.judge(arguments, tool.input_schema, tool.safeguards.targets)
    # A passage could hold a secret argument, whole or cut.
    hidden = {"passage": None} if tool.secrets(arguments) else {}
    sources = {name: asdict(source) | hidden for name, source in found.sources.items()}
    return {"sources": sources, "vouched": found.vouched, "steered": found.steered}


def argument_columns(tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    return {
        "arguments": arguments,
        "shown_arguments": tool.mask(arguments),
        "summary": tool.summarize(arguments),
    }


def _shown_unvalidated(services: CallServices, tool: Tool | None, raw: str) -> dict[str, Any]:
    try:
        arguments = parse_arguments(raw, services.settings.max_json_depth)
    except Invalid:
        return {}
    if tool:
        return tool.mask(arguments)
    # The name may be misspelt or its plugin switched off, so hide what any tool would hide.
    for other in (each for plugin in services.catalog.registry.plugins for each in plugin.tools):
        if other.has_secrets:
            known = other.input_schema.get("properties", {})
            arguments |= other.mask({key: arguments[key] for key in known if key in arguments})
    return arguments


def store(tx: Transaction, checked: Sequence[Checked], **place: Any) -> list[Call]:
    """`place` has the columns that tie a call to this kind of caller."""
    calls: list[Call] = []
    for position, item in enumerate(checked):
        call = Call(position=position, created_at=tx.now, **place, **item.columns)
        ahead = (other.line == call.line for other in calls if not other.is_settled)
        call.held = bool(call.serial) and any(ahead)
        _admit(tx, call, item)
        tx.session.add(call)
        calls.append(call)
    return calls


def _admit(tx: Transaction, call: Call, checked: Checked) -> None:
    if not isinstance(verdict := checked.verdict, Consent):
        transitions.refuse(tx, call, verdict)
    elif tx.caller.stopping:
        transitions.decline(tx, call, transitions.STOPPED, Cause(rule="stop"))
    elif verdict.needs and not credentials.is_connected(tx, call, verdict.needs["key"]):
        transitions.wait_for_requester(tx, call, verdict.needs, "requested")
    elif verdict.demands and not checked.is_covered:
        transitions.set_question(call, verdict)
        transitions.ask(tx, call, verdict.demands, "requested")
    else:
        transitions.move(tx, call, CallState.QUEUED, "requested", Cause(rule="permit"))

"""Asking a tool's `undo` how to take back a call that has ended `ok`, and keeping its answer."""

import logging
from dataclasses import dataclass, replace
from typing import Any

from envoy_flask.calls.services import CallServices
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.call_values import Trust, UndoState
from envoy_flask.db.tables.caller import Caller
from envoy_flask.db.tables.undo import Undo
from envoy_flask.db.transactions import Transaction
from envoy_flask.tools import consulting
from envoy_flask.tools.context import ToolContext
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.errors import log_fault
from envoy_flask.tools.masking import redact_json
from envoy_flask.tools.running import secrets_in

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    tool: str
    plugin: str
    arguments: dict[str, Any]


def ask(
    services: CallServices, caller: Caller, call: Call, tool: Tool, ctx: ToolContext, result: Any
) -> Plan | None:
    """No transaction may be open. It never raises: a fault only leaves the call with no undo."""
    secrets = secrets_in(tool, ctx, call.arguments or {})
    try:
        if (named := consulting.undo(tool, ctx, call.arguments or {}, result)) is None:
            return None
        name, arguments = named
        inventory = services.catalog.toolbox(caller.owner, caller.toolset, caller.user_id).inventory
        if (reverse := inventory.tools.get(name)) is None:
            raise LookupError(f"It names {name!r}, and there is no such tool.")
        shown = reverse.mask(arguments)
        if redact_json(shown, secrets) != shown:
            raise ValueError(f"It gives a secret to an argument of {name} that is not secret.")
        return Plan(name, inventory.plugin_of(name).name, arguments)
    except consulting.Objection as objection:
        log.warning("call=%s has no undo: %s", call.id, objection.deny.reason)
    except Exception as error:
        log_fault(f"The undo of tool {tool.name}", error, secrets)
    return None


def keep(tx: Transaction, call: Call, plan: Plan | None) -> None:
    if plan is None or call.status != "ok" or call.followup.undo:
        return
    tx.session.add(
        Undo(
            call_id=call.id,
            owner=call.owner,
            user_id=call.user_id,
            toolset=tx.caller.toolset or "",
            assistant=tx.caller.assistant,
            created_at=tx.now,
            tool=plan.tool,
            plugin=plan.plugin,
            arguments=plan.arguments,
            trust=_inherited(call, plan),
        )
    )
    call.followup = replace(call.followup, undo=UndoState())
    tx.touch(call)


def _inherited(call: Call, plan: Plan) -> Trust:
    """The plan is made from the call's arguments and result, so it is no more trusted than they."""
    trust, is_from_outside = call.trust, call.trust.returns == "untrusted"
    mark = trust.mark or (f"the result of {call.tool}" if is_from_outside else None)
    is_steered = trust.is_steered or is_from_outside
    warnings = {
        # A passage belongs to the chat, which an admin may not read.
        name: replace(source, passage=None)
        for name, source in trust.sources.items()
        if source.origin == "untrusted"
        and plan.arguments.get(name) == (call.arguments or {}).get(name)
    }
    return Trust(mark, warnings, trust.is_vouched and not is_steered, is_steered)

"""Recording outcomes that Envoy did not observe: of calls a client ran, and `unknown` ones."""

from contextlib import suppress
from typing import Any

from envoy_flask.calls import approvals, undo_plans
from envoy_flask.calls.applying import Cause, apply
from envoy_flask.calls.deciding import REASON_CHARS
from envoy_flask.calls.execution import keep_late_result, result_limits
from envoy_flask.calls.gathering import Gatherer
from envoy_flask.calls.services import CallServices
from envoy_flask.db.states import CallState
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.call_values import Resolution
from envoy_flask.errors import BadInput, Conflict, Missing
from envoy_flask.person import Person
from envoy_flask.tools.running import outcome_of


def report_result(services: CallServices, person: Person, call_id: str, value: Any) -> Call:
    """Settle a call that the API's client ran. `value` is read as a tool's return value is."""
    with services.store.read() as session:
        seen = approvals.stored_call(session, call_id)
    if not approvals.is_requester(person, seen):
        raise Missing(approvals.NO_SUCH_CALL)
    _require_lacking_result(seen)
    tool = services.catalog.inventory(seen.owner).tools.get(seen.tool)
    if tool is None:
        raise Conflict("The tool is no longer available, so its result cannot be checked.")
    secrets = tool.secrets(seen.arguments or {})
    outcome = outcome_of(tool, value, result_limits(services.settings), secrets)
    with services.locked(seen.caller_id) as tx:
        call = approvals.stored_call(tx.session, call_id)
        _require_lacking_result(call)
        if call.status == "running":
            apply(tx, call, outcome, Cause(person))
        else:
            keep_late_result(tx, call, outcome, secrets)
    if call.followup.late_result:
        raise Conflict(
            "This call timed out and stays unknown. The result is kept beside its badge."
        )
    if tool.safeguards.undo and call.status == "ok":
        with services.app_context():
            ctx = Gatherer.of(services, tx.caller).context(tool, call.id)
            plan = undo_plans.ask(services, tx.caller, call, tool, ctx, outcome.result)
        with suppress(Missing), services.locked(seen.caller_id) as tx:
            undo_plans.keep(tx, call := approvals.stored_call(tx.session, call_id), plan)
    return call


def resolve(
    services: CallServices, person: Person, call_id: str, happened: bool, note: str = ""
) -> Call:
    """Record what became of an `unknown` call. The badge stays; the tool stops always asking."""
    with services.store.read() as session:
        seen = approvals.stored_call(session, call_id)
    oversees = person.is_admin and person.owner == seen.owner
    if not (oversees or approvals.is_requester(person, seen)):
        raise Missing(approvals.NO_SUCH_CALL)
    note = note.strip()
    if len(note) > REASON_CHARS:
        raise BadInput(f"A note can have {REASON_CHARS:,} characters.", field="note")
    with services.locked(seen.caller_id) as tx:
        call = approvals.stored_call(tx.session, call_id)
        if call.status != "unknown":
            raise Conflict(f"This call is {call.status}, so there is nothing to record.")
        if call.state == CallState.RESOLVED:
            raise Conflict("What happened has been recorded already.")
        found = "It took effect." if happened else "It did not take effect."
        cause = Cause(person, reason=f"{found} {note}".strip())
        apply(tx, call, Resolution(happened, person.name, person.id, note), cause)
    return call


def _require_lacking_result(call: Call) -> None:
    if call.followup.is_on_client and call.status == "unknown" and not call.followup.late_result:
        return
    if call.is_settled:
        raise Conflict(f"This call has been settled already. It is {call.status}.")
    if call.state != CallState.ON_CLIENT:
        raise Conflict("This call is not waiting for a result from the client.")

"""What people report of calls that Envoy could not see through: a client's, and `unknown` ones."""

from typing import Any

from envoy_flask.calls import approvals, transitions
from envoy_flask.calls.deciding import REASON_CHARS
from envoy_flask.calls.running import result_limits
from envoy_flask.calls.services import CallServices
from envoy_flask.calls.transitions import Cause
from envoy_flask.db.tables.call import Call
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
            cause = Cause(person, reason=transitions.trouble_in(outcome))
            transitions.settle(tx, call, outcome, cause)
            tx.advance(call)
            return call
        transitions.keep_late_result(tx, call, outcome, secrets)
    raise Conflict("This call timed out and stays unknown. The result is kept beside its badge.")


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
        if call.resolution:
            raise Conflict("What happened has been recorded already.")
        call.resolution = {
            "happened": happened,
            "note": note,
            "user_id": person.id,
            "user_name": person.name,
        }
        call.verify_at = None
        found = "It took effect." if happened else "It did not take effect."
        transitions.record(tx, call, "resolved", Cause(person, reason=f"{found} {note}".strip()))
    return call


def _require_lacking_result(call: Call) -> None:
    if call.on_client and call.status == "unknown" and not call.late:
        return
    if call.is_settled:
        raise Conflict(f"This call has been settled already. It is {call.status}.")
    if not (call.on_client and call.status == "running"):
        raise Conflict("This call is not waiting for a result from the client.")

"""What people report of calls that Envoy could not see through: a client's, and `unknown` ones."""

from typing import TYPE_CHECKING, Any

from envoy_flask.calls import approvals, transitions
from envoy_flask.calls.deciding import REASON_CHARS
from envoy_flask.calls.running import result_limits
from envoy_flask.calls.transitions import Cause
from envoy_flask.chats.turns import advance
from envoy_flask.db.tables.call import Call
from envoy_flask.db.transactions import changing
from envoy_flask.errors import BadInput, Conflict, Missing
from envoy_flask.person import Person
from envoy_flask.tools.running import outcome_of

if TYPE_CHECKING:
    from envoy_flask.runtime import Runtime


def report_result(rt: "Runtime", person: Person, call_id: str, value: Any) -> Call:
    """Settle a call that the API's client ran. `value` is read as a tool's return value is."""
    with rt.store.read() as session:
        seen = approvals.stored_call(session, call_id)
    if not approvals.is_requester(person, seen):
        raise Missing(approvals.NO_SUCH_CALL)
    _require_lacking_result(seen)
    tool = rt.catalog.inventory(seen.owner).tools.get(seen.tool)
    if tool is None:
        raise Conflict("The tool is no longer available, so its result cannot be checked.")
    secrets = tool.secrets(seen.arguments or {})
    outcome = outcome_of(tool, value, result_limits(rt.settings), secrets)
    with changing(rt, seen.chat_id) as change:
        call = approvals.stored_call(change.session, call_id)
        _require_lacking_result(call)
        if call.status == "running":
            cause = Cause(person, reason=transitions.trouble_in(outcome))
            transitions.settle(change, call, outcome, cause)
            advance(change, call.message_id)
            return call
        transitions.keep_late_result(change, call, outcome, secrets)
    raise Conflict("This call timed out and stays unknown. The result is kept beside its badge.")


def resolve(rt: "Runtime", person: Person, call_id: str, happened: bool, note: str = "") -> Call:
    """Record what became of an `unknown` call. The badge stays; the tool stops always asking."""
    with rt.store.read() as session:
        seen = approvals.stored_call(session, call_id)
    oversees = person.is_admin and person.owner == seen.owner
    if not (oversees or approvals.is_requester(person, seen)):
        raise Missing(approvals.NO_SUCH_CALL)
    note = note.strip()
    if len(note) > REASON_CHARS:
        raise BadInput(f"A note can have {REASON_CHARS:,} characters.", field="note")
    with changing(rt, seen.chat_id) as change:
        call = approvals.stored_call(change.session, call_id)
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
        found = "It took effect." if happened else "It did not take effect."
        transitions.record(
            change, call, "resolved", Cause(person, reason=f"{found} {note}".strip())
        )
    return call


def _require_lacking_result(call: Call) -> None:
    if call.on_client and call.status == "unknown" and not call.late:
        return
    if call.is_settled:
        raise Conflict(f"This call has been settled already. It is {call.status}.")
    if not (call.on_client and call.status == "running"):
        raise Conflict("This call is not waiting for a result from the client.")

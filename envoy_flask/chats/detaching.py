"""Carrying on meanwhile: a chat goes on while one of its calls waits for somebody else."""

from envoy_flask.calls import approvals
from envoy_flask.calls.applying import Cause, Detach, apply
from envoy_flask.chats.services import ChatServices
from envoy_flask.db.tables.call import Call
from envoy_flask.errors import Conflict, NotAllowed
from envoy_flask.person import Person


def detach(services: ChatServices, person: Person, call_id: str) -> Call:
    """Asking twice changes nothing."""
    seen = approvals.find(services.of_calls, person, call_id)
    if not approvals.is_requester(person, seen):
        raise NotAllowed(f"Only {seen.user_name}, who asked for this call, can carry on.")
    if seen.chat_id is None:
        raise Conflict("This call has no chat that waits for it.")
    with services.locked(seen.chat_id, person) as tx:
        call = approvals.stored_call(tx.session, call_id)
        if call.followup.is_detached:
            return call
        if not tx.chat.is_attended:
            raise Conflict("An automation's run waits for its calls.")
        if call.status != "pending":
            raise Conflict(f"This call has been decided already. It is now {call.status}.")
        if not call.awaits_role:
            raise Conflict("This call waits for you. Answer it, or decline it.")
        apply(tx, call, Detach(), Cause(person))
    return call

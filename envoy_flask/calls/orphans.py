"""The `unknown` calls of a deleted chat. They stay until someone has recorded what happened.

A direct caller stands in for the chat, so they are verified and resolved like any other call.
"""

from sqlalchemy import delete, exists, select
from sqlalchemy.orm import Session

from envoy_flask.calls.direct import erase_calls
from envoy_flask.db.states import CallState
from envoy_flask.db.tables.attachment import Attachment, erase_attachments
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.caller import HEIR_PREFIX
from envoy_flask.db.tables.direct import DirectCaller
from envoy_flask.db.transactions import Transaction


def keep_open_calls(tx: Transaction) -> None:
    """Take them from the caller that is about to be deleted. A copy's calls never ran there."""
    chat = tx.caller
    is_open = (Call.state == CallState.UNKNOWN, Call.copy_of.is_(None))
    if not (calls := tx.session.scalars(select(Call).where(chat.its_calls, *is_open)).all()):
        return
    heir = DirectCaller(
        id=HEIR_PREFIX + chat.id,
        owner=chat.owner,
        user_id=chat.user_id or "",
        user_name=chat.user_name,
        toolset=chat.toolset or "",
        plugin_state=chat.plugin_state,
    )
    tx.session.add(heir)
    for call in calls:
        call.chat_id, call.message_id, call.direct_id = None, None, heir.id
        if call.followup.can_verify:
            # Verify again: an attempt that is under way will find its chat deleted.
            call.due_at = call.due_at or tx.now
        erase_attachments(tx.session, Attachment.call_id == call.id)
    tx.session.flush()


def erase_resolved(session: Session) -> None:
    """Finishes the deletion. The ledger has the record."""
    is_heir = DirectCaller.id.startswith(HEIR_PREFIX)
    heirs = select(DirectCaller.id).where(is_heir)
    erase_calls(session, Call.direct_id.in_(heirs) & (Call.state == CallState.RESOLVED))
    has_calls = exists().where(Call.direct_id == DirectCaller.id)
    session.execute(delete(DirectCaller).where(is_heir, ~has_calls))

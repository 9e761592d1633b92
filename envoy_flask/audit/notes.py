"""Admins' notes on settled calls. A note is an entry of its own, so it needs no chat."""

from sqlalchemy import select

from envoy_flask.calls.deciding import REASON_CHARS
from envoy_flask.db.store import Store, database_now
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.errors import BadInput, Conflict, Missing
from envoy_flask.person import Person

NOT_IN_LEDGER = "The ledger has no such call. Its entries may have passed their retention."
OPEN_STATUSES = ("pending", "queued", "running")
_OF_THE_CALL = (
    *("owner", "chat_id", "call_id", "user_id", "user_name", "tool", "arguments", "status"),
    *("via", "mark", "sources", "undoes", "repeats_arguments"),
)


def add(store: Store, admin: Person, call_id: str, note: str) -> None:
    """The same note sent twice in a row, as by a double click, is kept once."""
    note = note.strip()
    its = select(LedgerEntry).filter_by(call_id=call_id)
    with store.write() as session:
        # Notes on one call take turns at its first entry.
        first = session.scalar(its.order_by(LedgerEntry.id).limit(1).with_for_update())
        if first is None or first.owner != admin.owner:
            raise Missing(NOT_IN_LEDGER)
        if not 0 < len(note) <= REASON_CHARS:
            raise BadInput(f"A note needs from 1 to {REASON_CHARS:,} characters.", field="note")
        last = session.scalars(its.order_by(LedgerEntry.id.desc()).limit(1)).one()
        if last.status in OPEN_STATUSES:
            raise Conflict(f"This call is still {last.status}. It takes notes once it has settled.")
        if (last.event, last.actor_id, last.reason) == ("noted", admin.id, note):
            return
        entry = LedgerEntry(**{name: getattr(last, name) for name in _OF_THE_CALL})
        entry.at, entry.event, entry.reason = database_now(session), "noted", note
        entry.actor_id, entry.actor_name = admin.id, admin.name
        session.add(entry)

"""Deleting the chats and ledger entries that are older than their owner keeps them."""

import logging
import time
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from sqlalchemy import delete, or_, select
from sqlalchemy.orm import aliased

from envoy_flask.chats import commands
from envoy_flask.db.store import Store, database_now
from envoy_flask.db.tables.chat import Chat
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.db.tables.preference import Preferences
from envoy_flask.jobs import periodic

if TYPE_CHECKING:
    from envoy_flask.runtime import Runtime

log = logging.getLogger(__name__)

_BATCH = 500
_ROUND_SECONDS = 1
"""A backlog goes in rounds, so that it holds up neither other writers nor webhooks."""


def run(rt: "Runtime") -> None:
    """Called every few seconds in each process. When idle it is one small query."""
    periodic.do_when_due(rt.store, "retention", lambda: apply(rt))


def apply(rt: "Runtime") -> bool:
    """Delete for one round, and tell whether more may be left."""
    limited = or_(
        Preferences.chat_retention_days.is_not(None), Preferences.ledger_retention_days.is_not(None)
    )
    with rt.store.read() as session:
        now = database_now(session)
        owners = session.scalars(select(Preferences).where(limited)).all()
    end_of_round = time.monotonic() + _ROUND_SECONDS
    for kept in owners:
        if days := kept.chat_retention_days:
            while _erase_oldest_chat(rt, kept.owner, now - timedelta(days)):
                if time.monotonic() > end_of_round:
                    return True
        if days := kept.ledger_retention_days:
            while _prune_ledger(rt.store, kept.owner, now - timedelta(days)):
                if time.monotonic() > end_of_round:
                    return True
    return False


def _erase_oldest_chat(rt: "Runtime", owner: str, cutoff: datetime) -> bool:
    # One at a time, so that a chat which someone has just come back to is not on an old list.
    stale = select(Chat.id).where(
        Chat.owner == owner, Chat.active_at < cutoff, Chat.state != "responding"
    )
    with rt.store.read() as session:
        chat_id = session.scalar(stale.order_by(Chat.active_at).limit(1))
    if chat_id is None or not commands.erase(rt, chat_id):
        return False
    log.info("chat=%s passed its retention and was erased", chat_id)
    return True


def _prune_ledger(store: Store, owner: str, cutoff: datetime) -> bool:
    """A call's entries go together and only once it has ended, so no story is left half told."""
    later = aliased(LedgerEntry)
    has_later = select(later.id).where(later.call_id == LedgerEntry.call_id, later.at >= cutoff)
    over = select(LedgerEntry.call_id).where(
        LedgerEntry.owner == owner, LedgerEntry.final, LedgerEntry.at < cutoff, ~has_later.exists()
    )
    with store.read() as session:
        call_ids = session.scalars(over.limit(_BATCH)).all()
    if call_ids:
        with store.write() as session:
            session.execute(delete(LedgerEntry).where(LedgerEntry.call_id.in_(call_ids)))
    return bool(call_ids)

"""Deleting what is too old: chats and ledger entries by their owner's settings, and spent rows."""

import logging
import time
from datetime import datetime, timedelta

from sqlalchemy import delete, exists, or_, select, update
from sqlalchemy.orm import aliased

from envoy_flask.calls import orphans, undoing
from envoy_flask.calls.direct import erase_callers, erase_calls
from envoy_flask.chats import commands
from envoy_flask.chats.services import ChatServices
from envoy_flask.db import totals
from envoy_flask.db.seal import chain
from envoy_flask.db.states import CallState
from envoy_flask.db.store import Store, database_now
from envoy_flask.db.tables.call import Call, SerialKey
from envoy_flask.db.tables.chat import Chat
from envoy_flask.db.tables.direct import DirectCaller
from envoy_flask.db.tables.grant import Grant
from envoy_flask.db.tables.idempotency import IdempotencyRecord
from envoy_flask.db.tables.ledger import LedgerEntry, LedgerValue, RuleMatch
from envoy_flask.db.tables.preference import Preferences
from envoy_flask.db.tables.replay import Replay, erase_replays
from envoy_flask.db.tables.undo import Undo
from envoy_flask.db.tables.webhook import Delivery
from envoy_flask.jobs import periodic
from envoy_flask.usage import charging
from envoy_flask.usage.rate_limits import HOUR

log = logging.getLogger(__name__)

_DELIVERIES_KEPT = timedelta(days=7)
_REPLAYS_KEPT = timedelta(days=7)
_GRANTS_KEPT = timedelta(days=30)
_KEYS_KEPT = timedelta(days=30)
_STILL_OPEN = exists().where(Call.id == IdempotencyRecord.made, Call.finished_at.is_(None))
_BATCH = 500
_ROUND_SECONDS = 1
"""A backlog goes in rounds, so that it holds up neither other writers nor webhooks."""


def run(services: ChatServices) -> None:
    """Called every few seconds in each process. When idle it is two small queries."""
    periodic.do_when_due(services.store, "retention", lambda: apply(services))
    periodic.do_when_due(services.store, "tidy", lambda: tidy(services.store))


def tidy(store: Store) -> bool:
    with store.write() as session:
        now = database_now(session)
        totals.erase_ended(session, now)
        old = Delivery.created_at < now - _DELIVERIES_KEPT
        session.execute(delete(Delivery).where(old, Delivery.status != "waiting"))
        session.execute(delete(Grant).where(Grant.ends_at < now - _GRANTS_KEPT))
        session.execute(delete(SerialKey).where(SerialKey.lease_until < now - HOUR))
        session.execute(
            delete(IdempotencyRecord).where(
                IdempotencyRecord.created_at < now - _KEYS_KEPT, ~_STILL_OPEN
            )
        )
        erase_replays(session, Replay.created_at < now - _REPLAYS_KEPT)
        orphans.erase_resolved(session)
        charging.unlink_forgotten(session)
    return False


def apply(services: ChatServices) -> bool:
    """Delete for one round, and tell whether more may be left."""
    limited = or_(
        Preferences.chat_retention_days.is_not(None), Preferences.ledger_retention_days.is_not(None)
    )
    with services.store.read() as session:
        now = database_now(session)
        owners = session.scalars(select(Preferences).where(limited)).all()
    end_of_round = time.monotonic() + _ROUND_SECONDS
    for kept in owners:
        # An undo holds a call's real arguments, so the shorter retention is the one that counts.
        if limits := [*filter(None, (kept.chat_retention_days, kept.ledger_retention_days))]:
            while _erase_undos(services, kept.owner, now - timedelta(min(limits))):
                if time.monotonic() > end_of_round:
                    return True
        if days := kept.chat_retention_days:
            while _erase_direct_calls(services.store, kept.owner, now - timedelta(days)):
                if time.monotonic() > end_of_round:
                    return True
            _erase_idle_state(services, kept.owner, now - timedelta(days))
            while _erase_oldest_chat(services, kept.owner, now - timedelta(days)):
                if time.monotonic() > end_of_round:
                    return True
        if days := kept.ledger_retention_days:
            while _prune_ledger(services.store, kept.owner, now - timedelta(days)):
                if time.monotonic() > end_of_round:
                    return True
    return False


def _erase_undos(services: ChatServices, owner: str, cutoff: datetime) -> bool:
    old = select(Undo.call_id).where(Undo.owner == owner, Undo.created_at < cutoff)
    with services.store.read() as session:
        call_ids = session.scalars(old.limit(_BATCH // 10)).all()
    for call_id in call_ids:
        undoing.erase(services.of_calls, call_id)
    return bool(call_ids)


def _erase_oldest_chat(services: ChatServices, owner: str, cutoff: datetime) -> bool:
    # One at a time, so that a chat which someone has just come back to is not on an old list.
    stale = select(Chat.id).where(
        Chat.owner == owner, Chat.active_at < cutoff, Chat.state != "responding"
    )
    with services.store.read() as session:
        chat_id = session.scalar(stale.order_by(Chat.active_at).limit(1))
    if chat_id is None or not commands.erase(services, chat_id, idle_since=cutoff):
        return False
    log.info("chat=%s passed its retention and was erased", chat_id)
    return True


def _erase_direct_calls(store: Store, owner: str, cutoff: datetime) -> bool:
    """An unresolved `unknown` call is kept: it makes later calls of its tool ask first."""
    is_closed = Call.state != CallState.UNKNOWN
    old = select(Call.id).where(
        Call.direct_id.is_not(None), Call.owner == owner, Call.finished_at < cutoff, is_closed
    )
    with store.read() as session:
        call_ids = session.scalars(old.limit(_BATCH)).all()
    if call_ids:
        with store.write() as session:
            erase_calls(session, Call.id.in_(call_ids))
    return bool(call_ids)


def _erase_idle_state(services: ChatServices, owner: str, cutoff: datetime) -> None:
    """A caller stays for as long as a call of its own does, and its state while one is open."""
    is_idle = (DirectCaller.owner == owner) & (DirectCaller.changed_at < cutoff)
    calls = exists().where(Call.direct_id == DirectCaller.id)
    at_rest = update(DirectCaller).where(is_idle, ~calls.where(Call.finished_at.is_(None)))
    with services.store.write() as session:
        events = erase_callers(session, is_idle & ~calls, database_now(session))
        session.execute(at_rest.values(plugin_state={}))
    services.runner.observers.tell(events)


def _prune_ledger(store: Store, owner: str, cutoff: datetime) -> bool:
    """Delete a call's entries together, and only after it has ended, so none is left partial."""
    later = aliased(LedgerEntry)
    has_later = select(later.id).where(later.call_id == LedgerEntry.call_id, later.at >= cutoff)
    # A call in the copy of a chat has no entry but its resolution.
    has_ended = or_(LedgerEntry.final, LedgerEntry.event == "resolved")
    over = select(LedgerEntry.call_id).where(
        LedgerEntry.owner == owner, has_ended, LedgerEntry.at < cutoff, ~has_later.exists()
    )
    with store.read() as session:
        call_ids = session.scalars(over.limit(_BATCH)).all()
    if not call_ids:
        return False
    theirs = LedgerEntry.call_id.in_(call_ids)
    try:
        with store.write() as session, chain.erasing(session, theirs):
            for table in (LedgerEntry, LedgerValue, RuleMatch):
                session.execute(delete(table).where(table.call_id.in_(call_ids)))
    except chain.Broken as broken:
        log.error("Old ledger entries are kept for now. %s", broken)
        return False
    return True

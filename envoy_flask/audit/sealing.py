"""The seal's background work: sealing new entries, and the daily check with its head."""

import logging
import time
from collections import deque
from datetime import timedelta

from sqlalchemy import select

from envoy_flask.audit import outbox, seal_check
from envoy_flask.db.seal import chain
from envoy_flask.db.store import Store, database_now
from envoy_flask.db.tables.seal import Link
from envoy_flask.db.tables.webhook import CHANNEL, Webhook
from envoy_flask.jobs import periodic

log = logging.getLogger(__name__)

_LOOK_BACK_SECONDS = 120
"""On PostgreSQL an entry may commit after one with a higher id. Any later, a check seals it."""
_FIRST_CHECK_AFTER = timedelta(hours=1)
_NEWEST = select(Link.entry_id).where(Link.nonce.is_not(None)).order_by(Link.position.desc())


class Sealer:
    """Its tasks are called every few seconds in each process."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._marks: deque[tuple[float, int]] = deque()
        self._floor = 0
        self._is_broken = False

    def seal(self) -> None:
        while self._marks and self._marks[0][0] < time.monotonic() - _LOOK_BACK_SECONDS:
            self._floor = self._marks.popleft()[1]
        try:
            chain.seal_new(self._store, self._floor)
        except chain.Broken as broken:
            if not self._is_broken:
                log.error("%s", broken)
            self._is_broken = True
            return
        self._is_broken = False
        with self._store.peek() as session:
            self._marks.append((time.monotonic(), session.scalar(_NEWEST.limit(1)) or 0))

    def check_daily(self) -> None:
        oldest = select(Link.at).order_by(Link.position).limit(1)
        with self._store.peek() as session:
            began = session.scalar(oldest)
            if began is None or database_now(session) - began < _FIRST_CHECK_AFTER:
                return
        periodic.do_when_due(self._store, "seal", self.check_and_send, timedelta(days=1))

    def check_and_send(self) -> bool:
        check = seal_check.verify(self._store)
        if check.first_fault:
            log.error("The ledger does not match its seal. %s", check.first_fault)
        since = check.since and check.since.isoformat()
        data = {"head": check.head, "since": since, "intact": not check.faults}
        payload = {"type": "ledger.head", "timestamp": check.at.isoformat(), "data": data}
        wanting = select(Webhook.id).where(Webhook.topic != CHANNEL, ~Webhook.is_gone)
        with self._store.write() as session:
            for queue in session.scalars(wanting.with_for_update(read=True, key_share=True)).all():
                outbox.add(session, queue, payload)
        return False

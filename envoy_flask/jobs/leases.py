"""The leases that this process holds, and the one thread that tends them all.

It renews them, saves the drafts of steps, and notices Stop and jobs that take too long. A job's own
thread is blocked in the provider's stream, in the host's rules or in the tool.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import bindparam, select, update

from envoy_flask.config import Settings
from envoy_flask.db.states import CallState
from envoy_flask.db.store import OUTAGES, Store, database_now
from envoy_flask.db.tables.base import new_id
from envoy_flask.db.tables.call import Call, SerialKey
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.db.tables.replay import Attempt
from envoy_flask.db.transactions import Topic
from envoy_flask.jobs.job import Job
from envoy_flask.live.bus import Bus
from envoy_flask.live.drafts import Draft
from envoy_flask.providers.base import Cancel

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.2
_SAVE_SECONDS = 1.0
_SAVED_CHARS_PER_SECOND = 20_000
_RUNNING = ((Message, Message.status == "running"), (Call, Call.state == CallState.RUNNING))
_STOPPING = select(Chat.id).where(Chat.state == "responding", Chat.stopping)
_OF_REPLAYS = (Attempt, Attempt.status == "running")
_REPLAYING = select(Attempt.lease_token).where(Attempt.status == "running")


@dataclass(eq=False)
class Lease:
    job: Job
    seconds: float
    token: str = field(default_factory=new_id)
    cancel: Cancel = field(default_factory=Cancel)
    """Set on Stop, when the lease is lost, and for a step when the process is ending."""
    draft: Draft | None = None
    on_tick: Callable[[], None] | None = None
    """Called on the tending thread, so it must not block."""
    saved: object = None
    is_of_key: bool = False
    """It holds the call's serial key, not the call."""
    is_overdue: bool = False
    """Its call has timed out, and the tool has not returned."""
    outlasts_stop: bool = False
    """Its call is detached, so it is no part of the turn that is stopped."""
    next_save_at: float = 0

    def take(self, row: Message | Call | Attempt, now: datetime) -> None:
        row.lease_token, row.lease_until = self.token, now + timedelta(seconds=self.seconds)

    def holds(self, row: Message | Call | Attempt) -> bool:
        return row.status == "running" and row.lease_token == self.token


class Leases:
    def __init__(self, settings: Settings, store: Store, bus: Bus) -> None:
        self._settings, self._store = settings, store
        self._held: set[Lease] = set()
        self._alarms: dict[Callable[[], None], float] = {}
        self._wake = threading.Event()
        self._stop_was_hinted = threading.Event()
        self._closed = False
        self._renewed_at = self._saved_at = 0.0
        bus.listen(self._on_hint)

    @contextmanager
    def tending(self, lease: Lease) -> Iterator[None]:
        self._held.add(lease)
        self._wake.set()
        try:
            yield
        finally:
            self._held.discard(lease)

    @contextmanager
    def alarm(self, seconds: float, ring: Callable[[], None]) -> Iterator[None]:
        """Have `ring` called on a thread of its own, should the block last that long."""
        self._alarms[ring] = time.monotonic() + seconds
        self._wake.set()
        try:
            yield
        finally:
            self._alarms.pop(ring, None)

    def tokens(self) -> set[str]:
        return {lease.token for lease in self._held.copy()}

    def overdue_tools(self) -> Counter[str]:
        """How many threads each tool still holds after a timeout."""
        return Counter(lease.job.tool for lease in self._held.copy() if lease.is_overdue)

    def cancel_steps(self) -> None:
        for lease in self._held.copy():
            if lease.job.kind in ("step", "replay"):
                lease.cancel.set()

    def close(self) -> None:
        self._closed = True
        self._wake.set()
        self._stop_was_hinted.set()

    def tend_forever(self) -> None:
        while not self._closed:
            self._wake.clear()
            if not (self._held or self._alarms or self._closed):
                self._wake.wait()
            self._stop_was_hinted.wait(min(_TICK_SECONDS, self._settings.lease_seconds / 5))
            self._stop_was_hinted.clear()
            try:
                self._ring_alarms()
                self._tend(list(self._held))
            except OUTAGES as error:
                log.warning("Leases wait for the database: %s", type(error).__name__)
            except Exception:
                log.exception("Tending leases failed")

    def _ring_alarms(self) -> None:
        for ring, due in self._alarms.copy().items():
            # Whichever thread takes it out decides whether it rings.
            if due <= time.monotonic() and self._alarms.pop(ring, 0):
                threading.Thread(target=ring, name="envoy-alarm", daemon=True).start()

    def _tend(self, leases: list[Lease]) -> None:
        if not leases:
            return
        for lease in leases:
            if lease.on_tick:
                lease.on_tick()
        now = time.monotonic()
        if now - self._renewed_at >= self._settings.lease_seconds / 3:
            self._renew(leases)
            self._renewed_at = now
        if now - self._saved_at >= _SAVE_SECONDS:
            self._save_drafts(leases)
            self._saved_at = now
        # The hint may be lost, or Stop may have reached another process.
        with self._store.peek() as session:
            chat_ids = set(session.connection().scalars(_STOPPING))
            replaying = [lease for lease in leases if lease.job.kind == "replay"]
            tokens = set(session.connection().scalars(_REPLAYING)) if replaying else set()
        for lease in replaying:
            if lease.token not in tokens:
                lease.cancel.set()
        for lease in leases:
            if lease.job.caller_id in chat_ids and not lease.outlasts_stop:
                lease.cancel.set()

    def _on_hint(self, topic: Topic, chat_id: str) -> None:
        # Confirm in the database: a delayed hint must not stop the next turn.
        if topic == "stop" and any(lease.job.caller_id == chat_id for lease in self._held.copy()):
            self._stop_was_hinted.set()

    def _renew(self, leases: list[Lease]) -> None:
        tokens = [lease.token for lease in leases]
        kept: set[str | None] = set()
        with self._store.write(urgent=True) as session:
            until = database_now(session) + timedelta(seconds=self._settings.lease_seconds)
            is_replaying = any(lease.job.kind == "replay" for lease in leases)
            for table, is_running in (*_RUNNING, _OF_REPLAYS) if is_replaying else _RUNNING:
                ours = update(table).where(is_running, table.lease_token.in_(tokens))
                kept.update(
                    session.scalars(ours.values(lease_until=until).returning(table.lease_token))
                )
            if keys := [lease.token for lease in leases if lease.is_of_key]:
                held = update(SerialKey).where(SerialKey.lease_token.in_(keys))
                session.execute(held.values(lease_until=until))
        for lease in leases:
            if lease.token not in kept:
                lease.cancel.set()

    def _save_drafts(self, leases: list[Lease]) -> None:
        """All in one statement. The chat's revision stays, as open pages follow the draft."""
        rows: list[dict[str, Any]] = []
        extents: dict[Lease, object] = {}
        for lease in leases:
            if (draft := lease.draft) and time.monotonic() >= lease.next_save_at:
                extent = (
                    draft.attempt,
                    len(draft.text),
                    len(draft.reasoning),
                    draft.input_estimate,
                )
                if extent != lease.saved:
                    extents[lease] = extent
                    key = {"of": draft.message_id, "by": lease.token, "in": draft.attempt}
                    rows.append(row := key | draft.columns())
                    # A save rewrites the whole text, so a long one is saved less often.
                    size = len(str(row["text"])) + len(str(row["reasoning"]))
                    lease.next_save_at = time.monotonic() + size / _SAVED_CHARS_PER_SECOND
        if not rows:
            return
        save = update(Message).where(
            Message.id == bindparam("of"),
            Message.lease_token == bindparam("by"),
            Message.attempt == bindparam("in"),
        )
        with self._store.write(urgent=True) as session:
            session.connection().execute(save, rows)
        for lease, saved in extents.items():
            lease.saved = saved

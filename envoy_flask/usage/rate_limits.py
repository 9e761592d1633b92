"""Rate limits: exact ones in the database, and a rough one that costs no statement."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from envoy_flask.db.store import advisory_lock, database_now

MINUTE = timedelta(minutes=1)
HOUR = timedelta(hours=1)


class RateLimiter:
    """Counts rows by their column `at`. Holds `lock` until the transaction ends."""

    def __init__(
        self, session: Session, at: InstrumentedAttribute[datetime], window: timedelta, lock: str
    ) -> None:
        advisory_lock(session, lock)
        self.now = database_now(session)
        self._session, self._at, self._start = session, at, self.now - window

    def minutes_to_wait(self, limit: int, *whose: ColumnElement[bool]) -> int:
        """Until the oldest of the last `limit` acts leaves the window. 0 if there is room now."""
        times = select(self._at).where(self._at > self._start, *whose).order_by(self._at.desc())
        oldest = self._session.scalar(times.offset(limit - 1).limit(1))
        return math.ceil((oldest - self._start) / MINUTE) if oldest else 0

    def prune(self) -> None:
        self._session.execute(delete(self._at.class_).where(self._at <= self._start))


class MinuteCounter:
    """Counts in this process's memory, and forgets everything once a minute."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._counts: Counter[Hashable] = Counter()
        self._ends = -math.inf

    def seconds_to_wait(self, limit: int, whose: Hashable) -> int:
        """0 if there is room now, and then the act is counted."""
        with self._lock:
            if (now := self._clock()) >= self._ends:
                self._counts.clear()
                self._ends = now + MINUTE.total_seconds()
            if self._counts[whose] >= limit:
                return math.ceil(self._ends - now)
            self._counts[whose] += 1
            return 0

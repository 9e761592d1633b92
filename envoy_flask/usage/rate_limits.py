"""Sliding-window rate limits that stay exact however many processes count at once."""

import math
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

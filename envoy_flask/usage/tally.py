"""Counting requests to providers. Counts gather in memory, so no step waits on a shared row."""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from contextlib import suppress

from envoy_flask.db.store import Store
from envoy_flask.db.tables.usage import ProviderTally
from envoy_flask.usage.charging import add_up

BUCKETS = (0.25, 0.5, 1, 2, 5, 10, 30, 60)
"""Upper bounds in seconds. One more holds the rest."""
_BACKLOG = 100_000


class Tally:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._unsaved: deque[tuple[str, str, float, float]] = deque(maxlen=_BACKLOG)

    def count(self, model: str, outcome: str, first_event_seconds: float, seconds: float) -> None:
        self._unsaved.append((model, outcome, first_event_seconds, seconds))

    def save(self) -> None:
        if not self._unsaved:
            return
        with self._store.write() as session:
            sums: dict[tuple[str, str, int], Counter[str]] = defaultdict(Counter)
            with suppress(IndexError):
                while True:
                    model, outcome, first, seconds = self._unsaved.popleft()
                    amounts = {"requests": 1, "first_event_seconds": first, "seconds": seconds}
                    sums[model, outcome, bisect_left(BUCKETS, first)].update(amounts)
            # In order, so that two processes cannot deadlock.
            for key in sorted(sums):
                row = dict(zip(("model", "outcome", "bucket"), key, strict=True))
                add_up(session, ProviderTally, row, sums[key])

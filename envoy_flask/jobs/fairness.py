"""Taking turns: at threads, by owner and then by user, and at the database, by caller."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from weakref import WeakValueDictionary

from envoy_flask.jobs.job import Job

_REMEMBERED = 10_000


class Turnstiles:
    """Lets one thread of each caller at a time queue for the database, so others are soon served.

    It guards no data. A thread that has waited for `patience` goes on, so that in an outage the
    threads' timeouts do not add up.
    """

    def __init__(self, patience: float) -> None:
        self._patience, self._lock = patience, threading.Lock()
        self._turnstiles = WeakValueDictionary[str, threading.Lock]()

    @contextmanager
    def passing(self, whose: str) -> Iterator[None]:
        with self._lock:
            turnstile = self._turnstiles.setdefault(whose, threading.Lock())
        is_held = turnstile.acquire(timeout=self._patience)
        try:
            yield
        finally:
            if is_held:
                turnstile.release()


class Fairness:
    """The order in which waiting jobs get threads."""

    def __init__(self) -> None:
        self._served: dict[tuple[str, ...], int] = {}
        self._clock = count(1)

    def note_start(self, job: Job) -> None:
        if len(self._served) > _REMEMBERED:
            self._served.clear()
        self._served[_owner(job)] = self._served[_user(job)] = next(self._clock)

    def in_turns(self, waiting: Sequence[Job], running: Iterable[Job]) -> list[Job]:
        """Order by fewest running jobs, and then by longest time since last served."""
        held = Counter(key for job in running for key in (_owner(job), _user(job)))
        for whose in (_user, _owner):
            ranks = {}
            for job in waiting:
                held[key := whose(job)] += 1
                ranks[job] = held[key], self._served.get(key, 0)
            waiting = sorted(waiting, key=ranks.__getitem__)
        return list(waiting)


def _owner(job: Job) -> tuple[str, ...]:
    return job.kind, job.owner


def _user(job: Job) -> tuple[str, ...]:
    return job.kind, job.owner, job.user_id

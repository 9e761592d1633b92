"""Taking turns: at threads, by owner and then by user, and at the database, by caller."""

import math
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from weakref import WeakValueDictionary

from envoy_flask.jobs.job import Job

_REMEMBERED = 10_000
_CROWD = 16
_WAY_SECONDS, _PAUSE_SECONDS, _IDLE_SHARE = 0.1, 0.01, 0.1


@dataclass
class _Turnstile:
    lock: threading.Lock = field(default_factory=threading.Lock)
    threads: set[int] = field(default_factory=set)
    """The one that is passing, and those that wait."""


class Turnstiles:
    """Lets one thread of each caller at a time queue for the database, so others are soon served.

    It guards no data. A thread that has waited for `patience` goes on, so that in an outage the
    threads' timeouts do not add up.
    """

    def __init__(self, patience: float) -> None:
        self._patience, self._lock = patience, threading.Lock()
        self._turnstiles = WeakValueDictionary[str, _Turnstile]()
        self._last_uncrowded = "", -math.inf
        """Which caller last came without a crowd, and when."""

    @contextmanager
    def passing(self, whose: str) -> Iterator[None]:
        with self._lock:
            turnstile = self._turnstiles.setdefault(whose, _Turnstile())
        turnstile.threads.add(me := threading.get_ident())
        if len(turnstile.threads) < _CROWD:
            self._last_uncrowded = whose, time.monotonic()
        is_held = turnstile.lock.acquire(timeout=self._patience)
        try:
            if len(turnstile.threads) >= _CROWD:
                self._give_way(whose)
            yield
        finally:
            turnstile.threads.discard(me)
            if is_held:
                turnstile.lock.release()

    def _give_way(self, whose: str) -> None:
        """Leave the process's one core to another caller who has just come, while it is in use."""
        give_up = time.monotonic() + _WAY_SECONDS
        while True:
            who, came_at = self._last_uncrowded
            if who == whose or time.monotonic() >= min(came_at + _WAY_SECONDS, give_up):
                return
            used = time.process_time()
            time.sleep(_PAUSE_SECONDS)
            if time.process_time() - used < _IDLE_SHARE * _PAUSE_SECONDS:
                return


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

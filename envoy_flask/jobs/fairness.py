"""The order in which waiting jobs get threads: owners take turns, and within each its users."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import count

from envoy_flask.jobs.job import Job

_REMEMBERED = 10_000


class Fairness:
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

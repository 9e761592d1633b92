"""The embedded runner: bounded threads for jobs, in the process that it belongs to.

There is no queue in memory. A job that finds no room stays `queued` in the database, and the
sweep offers it again as soon as a thread is free.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any

from envoy_flask.config import Settings
from envoy_flask.db.store import OUTAGES, Store
from envoy_flask.errors import SetupError
from envoy_flask.jobs.fairness import Fairness
from envoy_flask.jobs.heartbeat import Heartbeat
from envoy_flask.jobs.job import REPLAY_THREADS, Job
from envoy_flask.jobs.leases import Leases
from envoy_flask.jobs.observers import Observers
from envoy_flask.jobs.sweep import Sweep
from envoy_flask.live.bus import Bus

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 1.0
_UPKEEP_SECONDS = 2.0
_LEAST_PATIENCE_SECONDS = 5


class Runner:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        bus: Bus,
        heartbeat: Heartbeat,
        observers: Observers,
        check_schema: Callable[[], None],
    ) -> None:
        self._settings, self._store, self._check_schema = settings, store, check_schema
        self.heartbeat, self.observers = heartbeat, observers
        self.leases = Leases(settings, store, bus)
        self.sweep = Sweep(settings, store, self.leases, self._offer_all)
        self.handlers = self.sweep.handlers
        self.upkeep: list[Callable[[], None]] = []
        """Tasks to call every few seconds, each on a thread of its own."""
        self._active: set[Job] = set()
        self._shares: Counter[tuple[str, ...]] = Counter()
        self._fairness = Fairness()
        self._left_out: set[str] = set()
        """The tools that had no room, since the last sweep, for a user who was not running them."""
        self._waiting_since: dict[Job, float] = {}
        self._passed_at: dict[str, float] = {}
        self._activity = threading.Condition()
        self._turned_away = False
        self._sweep_now = threading.Event()
        self._draining = threading.Event()
        self._threads: list[threading.Thread] = []

    @property
    def draining(self) -> bool:
        return self._draining.is_set()

    def start(self) -> None:
        sweep_seconds = min(_SWEEP_SECONDS, self._settings.lease_seconds / 4)
        self._passed_at = dict.fromkeys(("sweep", "heartbeat"), time.monotonic())
        self.heartbeat.troubles = self.troubles
        self._threads = [
            spawn("leases", self.leases.tend_forever),
            spawn("observers", self.observers.tell_forever),
            spawn("sweep", self._repeat, self.sweep.run, sweep_seconds, self._sweep_now),
            spawn("heartbeat", self._beat, 2 * sweep_seconds),
            *(
                spawn("upkeep", self._repeat, t, _UPKEEP_SECONDS, self._draining)
                for t in self.upkeep
            ),
        ]

    @property
    def _is_running(self) -> bool:
        return bool(self._threads) and not self.draining

    @property
    def takes_jobs(self) -> bool:
        return self._is_running

    def troubles(self) -> dict[str, Any]:
        """The `stalled` background tasks, and the threads of each tool that are `overdue`."""
        patience = max(2 * self._settings.lease_seconds, _LEAST_PATIENCE_SECONDS)
        late = [name for name, at in self._passed_at.items() if time.monotonic() - at > patience]
        dead = [t.name.removeprefix("envoy-") for t in self._threads if not t.is_alive()]
        stalled = sorted({*late, *dead}) if not self.draining else []
        return {"stalled": stalled, "overdue": dict(self.leases.overdue_tools())}

    def dispatch(self, job: Job) -> bool:
        """Pass on a job that was just queued, and tell whether it has started here.

        Never raises: the sweep makes up for a loss.
        """
        return self.offer(job)

    def offer(self, job: Job, run: Callable[[Job], None] | None = None) -> bool:
        """Run a job here and now, if there is room. `run` stands in for its handler."""
        with self._activity:
            if job.tool in self._left_out and self._is_user_served(job):
                # Otherwise a stream of new calls takes each thread before the sweep hands it on.
                self._turned_away = True
                if self._has_room(job):
                    self._sweep_now.set()
                return False
            return self.start_job(job, run)

    def _is_user_served(self, job: Job) -> bool:
        """Whether it is a call of a tool that its user is running here already."""
        alike = ("call", job.tool, job.user_id)
        return job.kind == "call" and any(
            (each.kind, each.tool, each.user_id) == alike for each in self._active
        )

    def start_job(self, job: Job, run: Callable[[Job], None] | None = None) -> bool:
        """As `offer`, whoever else is waiting. Every job starts here."""
        with self._activity:
            # A backlog is no row that a worker could find, so a web process does its own.
            if not (self._is_running if job.kind == "backlog" else self.takes_jobs):
                return False
            if job in self._active or not self._has_room(job):
                self._turned_away = True
                if job.kind == "call" and not self._is_user_served(job):
                    self._left_out.add(job.tool)
                return False
            try:
                spawn(job.kind, self._run, job, run or self.handlers[job.kind].run)
            except RuntimeError:
                log.warning("chat=%s no thread could be started", job.caller_id)
                return False
            self._active.add(job)
            self._shares.update(_shares_of(job))
            self._fairness.note_start(job)
        return True

    def _offer_all(self, waiting: Sequence[Job], in_line: Collection[Job]) -> None:
        """Start what there is room for, and give up on calls that have waited here too long."""
        now, before, self._waiting_since = time.monotonic(), self._waiting_since, {}
        with self._activity:
            running = set(self._active)
        overdue = self.leases.overdue_tools()
        in_turns = self._fairness.in_turns(waiting, running)
        with self._activity:
            self._left_out.clear()
        for job in in_turns:
            if (
                (job not in in_line and self.start_job(job))
                or job in running
                or not self.takes_jobs
            ):
                continue
            waited = now - self._waiting_since.setdefault(job, before.get(job, now))
            limit = self._settings.max_queue_seconds
            if overdue[job.tool] >= self._threads_per_tool and waited >= min(
                limit, self._settings.lease_seconds
            ):
                self.sweep.give_up(
                    job, f"every thread of {job.tool} is held by an earlier call that hangs"
                )
            elif waited >= limit:
                cause = (
                    "an earlier call with its serial key had not ended"
                    if job in in_line
                    else "no thread was free"
                )
                self.sweep.give_up(
                    job, f"{cause} after {limit:g} seconds (ENVOY_MAX_QUEUE_SECONDS)"
                )

    @property
    def _half_the_pool(self) -> int:
        return max(self._settings.call_threads // 2, 1)

    @property
    def _threads_per_tool(self) -> int:
        return min(self._settings.threads_per_tool, self._half_the_pool)

    def _has_room(self, job: Job) -> bool:
        """A call that timed out still counts, until its thread ends."""
        settings = self._settings
        alike, of_tool, of_user = (self._shares[share] for share in _shares_of(job))
        if job.kind == "replay":
            return alike < REPLAY_THREADS
        if job.kind == "step":
            is_lane_full = job.tool and of_tool >= settings.max_turns_per_user
            return alike < settings.step_threads and not is_lane_full
        return (
            alike < settings.call_threads
            and of_tool < self._threads_per_tool
            and of_user < self._half_the_pool
        )

    def _run(self, job: Job, run: Callable[[Job], None]) -> None:
        finished = False
        try:
            run(job)
            finished = True
        except OUTAGES as error:
            log.warning("chat=%s waits for the database: %s", job.caller_id, type(error).__name__)
        except Exception:
            log.exception("chat=%s %s=%s broke off", job.caller_id, job.kind, job.id)
        finally:
            with self._activity:
                self._active.discard(job)
                self._shares -= Counter(_shares_of(job))
                self._activity.notify_all()
                # A job that crashed would crash again at once, so it waits for the next sweep.
                if self._turned_away and finished:
                    self._turned_away = False
                    self._sweep_now.set()

    def drain(self) -> None:
        """Take no new job, hand steps back to the queue, and wait for running calls."""
        give_up = time.monotonic() + self._settings.drain_seconds
        with self._activity:
            self._draining.set()
        self._sweep_now.set()
        while self._active and time.monotonic() < give_up:
            # Again and again, since a step may have been between its claim and its stream.
            self.leases.cancel_steps()
            with self._activity:
                self._activity.wait_for(lambda: not self._active, 0.1)
        self.leases.close()
        self.observers.close()
        for thread in self._threads:
            thread.join(1)

    def _beat(self, seconds: float) -> None:
        self._repeat(self.heartbeat.beat, seconds, self._draining)
        self.heartbeat.stop()

    def _repeat(self, task: Callable[[], None], seconds: float, wake: threading.Event) -> None:
        name = threading.current_thread().name.removeprefix("envoy-")
        trouble = None
        while not self.draining:
            try:
                self._check_schema()
                task()
                if name in self._passed_at:
                    self._passed_at[name] = time.monotonic()
                trouble = None
            except Exception as error:
                # Log each kind of error once, not every second.
                if type(error) is not trouble:
                    expected = isinstance(error, (SetupError, *OUTAGES))
                    log.warning("Background work is held up: %s", error, exc_info=not expected)
                trouble = type(error)
            if wake.wait(seconds) and not self.draining:
                wake.clear()


def _shares_of(job: Job) -> list[tuple[str, ...]]:
    return [(job.kind,), (job.kind, "tool", job.tool), (job.kind, "user", job.user_id)]


def spawn(name: str, target: Callable[..., None], *args: object) -> threading.Thread:
    # A daemon, so that a tool that never returns cannot keep the process from ending.
    thread = threading.Thread(target=target, args=args, name=f"envoy-{name}", daemon=True)
    thread.start()
    return thread

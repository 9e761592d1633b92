"""Running a turn's jobs by hand, with no thread of Envoy's at work."""

import threading
from datetime import timedelta

from sqlalchemy import update

from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Message
from tests.support.waiting import until


class Death(BaseException):
    """Ends a job as the end of its process would: with nothing more written."""


def unstarted(site):
    """The site with a runner that never starts, and so takes no job."""
    site.rt.start = lambda: None
    return site


def let_leases_run_out(rt):
    """In place of a short lease, which a living process could miss on a busy machine."""
    for table in (Message, Call):
        _backdate(rt, table)


def time_out(rt):
    """Of the call that runs next. In place of a short timeout, which a quick call could miss."""

    def ticks():
        return [tick for lease in rt.calls.leases._held.copy() if (tick := lease.on_tick)]

    (tick,) = until(ticks, "a call to run")
    tick.__self__.times_out_at = 0


def expire_lease(rt, job):
    """Let one job's lease run out, and have the sweep deal with it at once."""
    table, key = (Message, int(job.id)) if job.kind == "step" else (Call, job.id)
    _backdate(rt, table, table.id == key)
    rt.runner.sweep.recover(job)


def _backdate(rt, table, *conditions):
    held = update(table).where(table.lease_until.is_not(None), *conditions)
    with rt.store.write() as session:
        session.execute(held.values(lease_until=utc_now() - timedelta(minutes=1)))


class JobThread(threading.Thread):
    """One delivery of a job. It runs only inside `go_on`, as far as the next `pause`."""

    def __init__(self, rt, job):
        super().__init__(daemon=True)
        self.job = job
        self.place = "start"
        self._rt = rt
        self._turn, self._done = threading.Semaphore(0), threading.Semaphore(0)
        self._answer = self._fault = None
        self.start()

    def go_on(self, answer=None):
        """`answer` is what the `pause` that it waits in returns."""
        self._answer = answer
        self._turn.release()
        assert self._done.acquire(timeout=60), f"{self.job} is blocked after {self.place}"
        if self._fault:
            raise self._fault

    def run(self):
        self._turn.acquire()
        try:
            self._rt.runner.handlers[self.job.kind].run(self.job)
        except Exception as fault:
            self._fault = fault
        self.place = None
        self._done.release()

    def pause(self, place):
        self.place = place
        self._done.release()
        self._turn.acquire()
        return self._answer

"""Running a turn's jobs by hand, with no thread of Envoy's at work."""

from datetime import timedelta

from sqlalchemy import update

from envoy_flask.models.base import utc_now
from envoy_flask.models.call import Call
from envoy_flask.models.chat import Message


class Death(BaseException):
    """Ends a job as the end of its process would: with nothing more written."""


def unstarted(site):
    """The site with a runner that never starts, and so takes no job."""
    site.rt.start = lambda: None
    return site


def expire_lease(rt, job):
    """Let a job's lease run out, and have the sweep deal with it."""
    table, key = (Message, int(job.id)) if job.kind == "step" else (Call, job.id)
    held = update(table).where(table.id == key, table.lease_until.is_not(None))
    with rt.store.write() as session:
        session.execute(held.values(lease_until=utc_now() - timedelta(minutes=1)))
    rt.runner.sweep.recover(job)

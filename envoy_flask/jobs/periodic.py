"""Running a task at an interval, in whichever process comes to it first."""

from collections.abc import Callable
from datetime import timedelta

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from envoy_flask.db.store import Store, advisory_lock, database_now
from envoy_flask.db.tables.base import Clock
from envoy_flask.db.tables.periodic import PeriodicTask

_MINUTE = timedelta(minutes=1)


def do_when_due(
    store: Store, name: str, batch: Callable[[], bool], every: timedelta = _MINUTE
) -> None:
    """`batch` returns True if work remains, which makes the task due again at once."""
    with store.peek() as session:
        if not _is_due(session, name):
            return
    with store.write() as session:
        advisory_lock(session, f"chore:{name}")
        if not _is_due(session, name):
            return
        session.merge(PeriodicTask(name=name, due_at=database_now(session) + every))
    if batch():
        with store.write() as session:
            session.execute(
                update(PeriodicTask).where(PeriodicTask.name == name).values(due_at=Clock())
            )


def _is_due(session: Session, name: str) -> bool:
    later = select(PeriodicTask.name).where(
        PeriodicTask.name == name, PeriodicTask.due_at > Clock()
    )
    return session.scalar(later) is None

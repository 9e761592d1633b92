"""Doing a chore about once a minute, in whichever process comes to it first."""

from collections.abc import Callable
from datetime import timedelta

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from envoy_flask.models.base import Clock
from envoy_flask.models.chore import Chore
from envoy_flask.models.store import Store, database_now, take_turns

_INTERVAL = timedelta(minutes=1)


def do_when_due(store: Store, name: str, batch: Callable[[], bool]) -> None:
    """`batch` tells whether it left work undone, which makes the chore due again at once."""
    with store.read() as session:
        if not _is_due(session, name):
            return
    with store.write() as session:
        take_turns(session, f"chore:{name}")
        if not _is_due(session, name):
            return
        session.merge(Chore(name=name, due_at=database_now(session) + _INTERVAL))
    if batch():
        with store.write() as session:
            session.execute(update(Chore).where(Chore.name == name).values(due_at=Clock()))


def _is_due(session: Session, name: str) -> bool:
    later = select(Chore.name).where(Chore.name == name, Chore.due_at > Clock())
    return session.scalar(later) is None

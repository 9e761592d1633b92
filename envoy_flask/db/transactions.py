"""One transaction on one chat.

Its first statement raises the chat's revision, which locks the row. Changes to a chat therefore
happen one after another, and a status that is read inside one still holds when it commits.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, TypeVar

from sqlalchemy import bindparam, update
from sqlalchemy.orm import Session

from envoy_flask.audit import webhooks
from envoy_flask.db.store import OUTAGES
from envoy_flask.db.tables.base import Clock
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.errors import Missing
from envoy_flask.events import Event
from envoy_flask.jobs.job import Job
from envoy_flask.live.bus import Topic
from envoy_flask.person import Person

if TYPE_CHECKING:
    from envoy_flask.runtime import Runtime

log = logging.getLogger(__name__)
T = TypeVar("T")

NO_SUCH_CHAT = "There is no such chat."
_PATIENCE_SECONDS = 3600
_LOCK = (
    update(Chat)
    .where(Chat.id == bindparam("chat"))
    .values(revision=Chat.revision + 1, changed_at=Clock())
    .returning(Chat)
    .execution_options(synchronize_session=False)
)
_CENTURY_SECONDS = 100 * 365 * 86_400


class Superseded(Exception):
    """Someone else got there first. Raised inside a change, it leaves everything as it was."""


class Change:
    def __init__(self, rt: "Runtime", session: Session, chat: Chat) -> None:
        self.rt = rt
        self.session = session
        self.chat = chat
        self.now = chat.changed_at
        self.jobs: list[Job] = []
        self.hints: set[tuple[Topic, str]] = {("chat", chat.id)}
        self.events: list[Event] = []

    def after(self, seconds: float) -> datetime:
        """A deadline. Authors write a huge number for "never", which no date could hold."""
        return self.now + timedelta(seconds=float(min(seconds, _CENTURY_SECONDS)))

    def touch(self, row: Message | Call) -> None:
        """Have open pages draw this row again."""
        row.revision = self.chat.revision

    def announce(self, event: Event) -> None:
        webhooks.enqueue(self.session, event)
        self.events.append(event)


@contextmanager
def changing(rt: "Runtime", chat_id: str, person: Person | None = None) -> Iterator[Change]:
    """Raises `Missing` if the chat is gone or, with a `person`, is not theirs."""
    with rt.store.write() as session:
        chat = session.scalar(_LOCK, {"chat": chat_id})
        if chat is None or (person and not chat.belongs_to(person)):
            raise Missing(NO_SUCH_CHAT)
        change = Change(rt, session, chat)
        yield change
    # Only after the commit, so that whoever acts on a hint finds what it is about.
    for job in change.jobs:
        rt.runner.dispatch(job)
    for topic, key in change.hints:
        rt.bus.publish(topic, key)
    rt.runner.observers.tell(change.events)


def insist(rt: "Runtime", chat_id: str, write: Callable[[Change], T]) -> T:
    """Make a change, waiting out a database that is away: what a job learned must not be lost.

    A commit may succeed and still raise, so `write` has to notice its own earlier work.
    """
    give_up = time.monotonic() + _PATIENCE_SECONDS
    pause = 0.05
    while True:
        try:
            with changing(rt, chat_id) as change:
                return write(change)
        except OUTAGES as error:
            if time.monotonic() > give_up:
                raise
            log.warning("chat=%s waits for the database: %s", chat_id, type(error).__name__)
            time.sleep(pause)
            pause = min(pause * 2, 2)

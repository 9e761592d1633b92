"""One transaction on one caller, such as a chat.

Its first statement raises the caller's revision, which locks the row. Changes to a caller and its
calls therefore happen one after another, and a status that is read inside one holds at its commit.
"""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, cached_property
from typing import Any, ClassVar, Literal, TypeVar

from sqlalchemy import Executable, bindparam, update
from sqlalchemy.orm import Session

from envoy_flask.config import Settings
from envoy_flask.db import core_rows
from envoy_flask.db.owner_config import REVISION, OwnerConfig
from envoy_flask.db.seal import entries
from envoy_flask.db.store import OUTAGES, Store, share_policy
from envoy_flask.db.tables.base import Clock
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.call_values import NoteKind
from envoy_flask.db.tables.caller import Caller
from envoy_flask.db.tables.chat import Message
from envoy_flask.db.totals import Totals
from envoy_flask.errors import Missing
from envoy_flask.events import Event
from envoy_flask.person import Person

log = logging.getLogger(__name__)
T = TypeVar("T")
Tx = TypeVar("Tx", bound="Transaction")
Topic = Literal["chat", "stop"]
"""Of a hint, whose key is a caller's id: its revision rose, or it is to stop."""

_RETRY_SECONDS = 3600
_CENTURY_SECONDS = 100 * 365 * 86_400


class Superseded(Exception):
    """Someone else got there first. Raised inside a transaction, it leaves everything as it was."""


class Transaction:
    """Each kind of caller has a subclass, which names its table and says what follows a call."""

    table: ClassVar[Any]
    missing: ClassVar[str]

    def __init__(
        self, session: Session, caller: Caller, source: "Transactions", config_revision: str
    ) -> None:
        self.session, self.caller, self.now = session, caller, caller.changed_at
        self.settings, self.link, self._outbox = source.settings, source.link, source.outbox
        self._store, self._is_observed = source.store, source.has_observers()
        self._config_revision: str | None = config_revision
        self.entries: list[dict[str, Any]] = []
        """For the ledger. They are inserted together, just before the commit."""
        self.queued: list[Message | Call] = []
        self.moved: list[Call] = []
        self.hints: set[tuple[Topic, str]] = {("chat", caller.id)}
        self.events: list[Event] = []
        self._tracked: list[Any] = []
        self.track(caller)

    @cached_property
    def config(self) -> OwnerConfig:
        connection = self.session.connection()
        return self._store.configs.current(connection, self.caller.owner, self._config_revision)

    @property
    def totals(self) -> Totals:
        return Totals(self.session, self.caller.owner, self.now, self.config.preferences.timezone)

    def share_policy(self) -> None:
        """From here to the commit, no rule is saved and no pause begins."""
        # On SQLite that has been so since the transaction began.
        if not self._store.is_sqlite:
            share_policy(self.session, self.caller.owner)
            self._config_revision = None
            vars(self).pop("config", None)

    def track(self, row: Caller | Message) -> None:
        """Have changes stored: by a flush if a query needs them, and otherwise by `finish`."""
        self.session.add(row)
        self._tracked.append(row)

    def finish(self) -> None:
        self.advance()
        for row in self._tracked:
            core_rows.flush(self.session, row)
        entries.append(self.session, self.entries)

    def advance(self) -> None:
        """Act on the calls that have `moved`. It is called once, just before the commit."""

    def note_state(self, call: Call, is_changed: bool) -> None:
        """Take note that a call has run with its plugin's state, and may have changed it."""

    def is_stopping(self, call: Call) -> bool:
        return self.caller.stopping and not call.followup.is_detached

    def tell_model(self, call: Call, text: str = "", kind: NoteKind = "text") -> None:
        """Have the caller's model, if it has one, learn at its next step what became of a call.

        `text` is a sentence such as "It was undone." It marks no chat, so it holds no tool's words.
        """

    def page_of(self, call: Call) -> str:
        return f"/approvals/{call.id}"

    def after(self, seconds: float) -> datetime:
        """A deadline. Authors write a huge number for "never", which no date could hold."""
        return self.now + timedelta(seconds=float(min(seconds, _CENTURY_SECONDS)))

    def touch(self, row: Message | Call) -> None:
        """Have open pages draw this row again."""
        row.revision = self.caller.revision

    @property
    def has_listeners(self) -> bool:
        """Whether a call's event would reach anyone, and is worth making."""
        return self._is_observed or self.config.has_webhooks

    def announce(self, event: Event) -> None:
        if event.call and self.config.has_webhooks:
            self._outbox(self.session, event)
        self.events.append(event)


@dataclass(frozen=True)
class Transactions:
    store: Store
    settings: Settings
    link: Callable[[str], str]
    outbox: Callable[[Session, Event], None]
    has_observers: Callable[[], bool]
    after_commit: Callable[[Transaction], None]
    """Passes on its jobs, hints and events, now that whoever acts on one will find the rows."""

    @contextmanager
    def locked(self, kind: type[Tx], caller_id: str, person: Person | None = None) -> Iterator[Tx]:
        """Raises `Missing` if the caller is gone or, with a `person`, is not theirs."""
        with self.store.write() as session:
            tx = self._begin(session, kind, caller_id, person)
            yield tx
            tx.finish()
        self.after_commit(tx)

    @contextmanager
    def creating(self, kind: type[Tx], caller: Caller) -> Iterator[Tx]:
        """For a new caller, which exists only if the block ends well."""
        with self.store.write() as session:
            session.add(caller)
            session.flush()
            session.expunge(caller)
            tx = self._begin(session, kind, caller.id)
            yield tx
            tx.finish()
        self.after_commit(tx)

    @contextmanager
    def locked_together(
        self, kinds: Mapping[str, type[Transaction]]
    ) -> Iterator[dict[str, Transaction]]:
        """One commit for several callers, locked in order so that two of these cannot deadlock."""
        with self.store.write() as session:
            each = {key: self._begin(session, kinds[key], key) for key in sorted(kinds)}
            yield each
            for tx in each.values():
                tx.finish()
        for tx in each.values():
            self.after_commit(tx)

    def _begin(
        self, session: Session, kind: type[Tx], caller_id: str, person: Person | None = None
    ) -> Tx:
        row = session.connection().execute(_lock(kind.table), {"caller": caller_id}).first()
        if row is None:
            raise Missing(kind.missing)
        *columns, config_revision = row
        caller = core_rows.loaded(kind.table, columns)
        if person and not caller.belongs_to(person):
            raise Missing(kind.missing)
        return kind(session, caller, self, config_revision)

    def retrying(self, kind: type[Tx], caller_id: str, write: Callable[..., T], *args: Any) -> T:
        """Call `write(tx, *args)`, waiting out an outage: what a job learned must not be lost.

        A commit may succeed and still raise, so `write` has to notice its own earlier work.
        """
        give_up = time.monotonic() + _RETRY_SECONDS
        pause = 0.05
        while True:
            try:
                with self.locked(kind, caller_id) as tx:
                    return write(tx, *args)
            except OUTAGES as error:
                if time.monotonic() > give_up:
                    raise
                log.warning("chat=%s waits for the database: %s", caller_id, type(error).__name__)
                time.sleep(pause)
                pause = min(pause * 2, 2)


@cache
def _lock(table: Any) -> Executable:
    columns = table.__table__.c
    one = update(table.__table__).where(columns.id == bindparam("caller"))
    raised = one.values(revision=columns.revision + 1, changed_at=Clock())
    return raised.returning(*columns, REVISION.scalar_subquery())

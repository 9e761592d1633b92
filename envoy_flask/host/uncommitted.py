"""Noticing that a tool changed the host's `db.session` and forgot to commit, or is slow to.

The changes are dropped, as after a view. A bare `ok` would say that they were made.
"""

import logging
import sqlite3
import threading
from contextlib import suppress
from typing import Any

from sqlalchemy import event
from sqlalchemy.orm import ORMExecuteState, Session, SessionTransaction

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 1.0
WARNING = "The tool did not commit its changes to the database, so they were not saved."


class Uncommitted:
    """True while the session holds changes. SQL that is written as text is not looked into."""

    def __init__(self, session: Session, tool: str) -> None:
        self._session, self._tool = session, tool
        self._sqlite: sqlite3.Connection | None = None
        self._timer: threading.Timer | None = None
        event.listen(session, "after_begin", self._on_begin)
        self._has_written = False
        event.listen(session, "after_flush", self._on_flush)
        event.listen(session, "do_orm_execute", self._on_execute)
        event.listen(session, "after_transaction_end", self._on_end)

    def __bool__(self) -> bool:
        session = self._session
        unflushed = session.new or session.deleted or any(map(session.is_modified, session.dirty))
        return bool(self._has_written or unflushed)

    def _on_begin(self, _session: Session, _transaction: object, connection: Any) -> None:
        if connection.dialect.name == "sqlite":
            self._sqlite = connection.connection.dbapi_connection
            self._watch()

    def _watch(self) -> None:
        if self._sqlite and self._timer is None:
            self._timer = threading.Timer(_PATIENCE_SECONDS, self._warn_of_open_write)
            self._timer.daemon = True
            self._timer.start()

    def _warn_of_open_write(self) -> None:
        with suppress(sqlite3.Error):
            if (connection := self._sqlite) and connection.in_transaction:
                log.warning(
                    "The tool %s holds a write open on SQLite, which holds up every chat. "
                    "Have it commit before any slow work, or use PostgreSQL.",
                    self._tool,
                )
                return
        self._timer = None

    def _on_flush(self, *_: object) -> None:
        self._has_written = True
        self._watch()

    def _on_execute(self, state: ORMExecuteState) -> None:
        self._has_written |= state.is_insert or state.is_update or state.is_delete
        self._watch()

    def _on_end(self, _: Session, transaction: SessionTransaction) -> None:
        if transaction.parent is None:
            self._has_written, self._sqlite = False, None
            if timer := self._timer:
                timer.cancel()
                self._timer = None

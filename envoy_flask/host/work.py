"""A tool's work in the host's `db.session`: ending it, and noticing what was committed."""

import logging
import re
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from sqlalchemy import Connection, Engine, TextClause, event
from sqlalchemy.orm import ORMExecuteState, Session, SessionTransaction

from envoy_flask.tools.work import Work

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 1.0
_WRITING_SQL = re.compile(r"\s*(insert|update|delete|merge|replace)\b", re.IGNORECASE)
_watcher: ContextVar[Callable[[Connection], None]] = ContextVar("envoy_commit_watcher")


@event.listens_for(Engine, "commit")
def _tell_watcher(connection: Connection) -> None:
    # Listen on every engine: a tool may commit through its own session or database.
    if watcher := _watcher.get(None):
        watcher(connection)


class HostWork(Work):
    """`session` is asked each time, since `around_call` may push an app context with another."""

    def __init__(self, session: Callable[[], Session], envoys_engine: Engine, tool: str) -> None:
        self._session, self._envoys_engine, self._tool = session, envoys_engine, tool
        self._transactions: dict[Session, _Transaction] = {}
        self._current()

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._current()
        token = _watcher.set(self._on_commit)
        try:
            yield
        finally:
            _watcher.reset(token)

    def has_changes(self) -> bool:
        session = self._session()
        unflushed = session.new or session.deleted or any(map(session.is_modified, session.dirty))
        return bool(self._current().has_written or unflushed)

    def flush(self) -> None:
        self._session().flush()

    def commit(self) -> None:
        for connection in self._current().connections:
            if connection.dialect.name == "postgresql":
                # After an error that the tool caught, COMMIT would roll back and report success.
                connection.exec_driver_sql("SELECT 1")
        self._session().commit()

    def roll_back(self) -> None:
        # It fails when the connection is lost, which rolls back too.
        with suppress(Exception):
            self._session().rollback()

    def _on_commit(self, connection: Connection) -> None:
        self.has_committed |= connection.engine.pool is not self._envoys_engine.pool

    def _current(self) -> "_Transaction":
        if (session := self._session()) not in self._transactions:
            self._transactions[session] = _Transaction(session, self._tool)
        return self._transactions[session]


class _Transaction:
    """Tracks a session's open transaction, and logs a write that locks SQLite for long."""

    def __init__(self, session: Session, tool: str) -> None:
        self.has_written = False
        self.connections: set[Connection] = set()
        self._tool = tool
        self._sqlite: sqlite3.Connection | None = None
        self._timer: threading.Timer | None = None
        event.listen(session, "after_begin", self._on_begin)
        event.listen(session, "after_flush", self._on_flush)
        event.listen(session, "do_orm_execute", self._on_execute)
        event.listen(session, "after_transaction_end", self._on_end)

    def _on_begin(self, _session: Session, _transaction: object, connection: Any) -> None:
        self.connections.add(connection)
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
        self.has_written = True
        self._watch()

    def _on_execute(self, state: ORMExecuteState) -> None:
        self.has_written |= state.is_insert or state.is_update or state.is_delete
        if isinstance(state.statement, TextClause) and _WRITING_SQL.match(state.statement.text):
            self.has_written = True
        self._watch()

    def _on_end(self, _: Session, transaction: SessionTransaction) -> None:
        if transaction.parent is None:
            self.has_written, self._sqlite = False, None
            self.connections = set()
            if timer := self._timer:
                timer.cancel()
                self._timer = None

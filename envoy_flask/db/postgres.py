"""Connections to PostgreSQL that cannot hang for ever, and that work behind a pooler."""

import logging
import os
import select
import socket
import threading
import time
import weakref
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Engine, Row, event, text
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import DataError, DisconnectionError, NotSupportedError, ProgrammingError

log = logging.getLogger(__name__)

STANDBY = "25006"
LOGIN_SECONDS = 5

_OURS = "envoy_engine"
_ACTIVE = 1  # libpq's status while a command has been sent and not yet answered.
_TICK_SECONDS = 0.25
# psycopg can read a time that has a zone only if the server's DateStyle is ISO.
_BEGIN_WRITING = text(
    "SELECT pg_current_xact_id()::text AS id, timezone('utc', now()) AS began, "
    "timezone('utc', pg_postmaster_start_time()) AS server, "
    "set_config('idle_in_transaction_session_timeout', :idle_ms, true)"
)
# A server that recovers from a crash without being started again shows it by losing its statistics.
_FATE = text(
    "SELECT pg_xact_status(CAST(:id AS xid8)), timezone('utc', stats_reset) > :began "
    "OR timezone('utc', pg_postmaster_start_time()) <> :server FROM pg_stat_bgwriter"
)


def bound_logins(host_engine: Engine) -> None:
    """For the host's pool as well as Envoy's, since each request loads its user through that."""
    if host_engine.dialect.driver in ("psycopg", "psycopg2"):
        event.listen(host_engine, "do_connect", _add_connect_timeout)


def _add_connect_timeout(_dialect: Any, _record: Any, _args: Any, options: dict[str, Any]) -> None:
    options.setdefault("connect_timeout", os.environ.get("PGCONNECT_TIMEOUT", LOGIN_SECONDS))


def prepare_engine(engine: Engine) -> None:
    """For an engine that Envoy made, and never for the host's."""
    if engine.dialect.driver == "psycopg":
        event.listen(engine, "connect", _prepare_nothing)
    if engine.dialect.driver in ("psycopg", "psycopg2"):
        # The host's own hooks may have begun a transaction, in which no isolation can be chosen.
        event.listen(engine, "connect", lambda connection, _: connection.commit())
        event.listen(engine, "checkout", _refuse_if_closed)
        # This hook goes on the dialect, which the host's engine shares.
        engine.update_execution_options(**{_OURS: True})
        event.listen(engine, "handle_error", _leave_a_standby)


def state_of(error: Any) -> str:
    return str(getattr(error, "sqlstate", None) or getattr(error, "pgcode", None) or "")


def _leave_a_standby(context: ExceptionContext) -> None:
    """After a failover, only a new connection finds the new primary."""
    is_ours = context.engine is not None and _OURS in context.engine.get_execution_options()
    if is_ours and state_of(context.original_exception) == STANDBY:
        context.is_disconnect = True


def _prepare_nothing(connection: Any, _: object) -> None:
    # Behind PgBouncer, the next transaction may meet another server connection.
    connection.prepare_threshold = None


def _refuse_if_closed(connection: Any, *_: object) -> None:
    """An idle connection has nothing to read unless the server has ended it. A ping costs more."""
    if connection.closed:
        raise DisconnectionError
    watch = select.poll()
    watch.register(connection.fileno(), select.POLLIN)
    if watch.poll(0):
        raise DisconnectionError


def begin_writing(connection: Connection, idle_seconds: float) -> Row[Any]:
    """Gives what `fate_of` needs, should the answer to the commit be lost.

    A process that is paused in mid-transaction keeps its locks for `idle_seconds` at most.
    """
    connection.execution_options(isolation_level="READ COMMITTED")
    return connection.execute(_BEGIN_WRITING, {"idle_ms": f"{idle_seconds * 1000:.0f}"}).one()


def fate_of(connection: Connection, transaction: Row[Any]) -> str:
    """`committed`, `aborted`, `in progress` or `unknown`.

    A crash or a failover forgets the last transactions, and their ids are then given to others.
    """
    which = {"id": transaction.id, "began": transaction.began, "server": transaction.server}
    try:
        status, may_be_anothers = connection.execute(_FATE, which).one()
    except (DataError, NotSupportedError, ProgrammingError) as error:
        # The server may have yet to hear of that id, or may keep its statistics from our role.
        log.warning("The answer to a commit was lost, and cannot be had: %s", error.orig)
        return "unknown"
    return "unknown" if may_be_anothers or status is None else str(status)


@dataclass
class _Watched:
    connection: Any
    line: socket.socket
    """A duplicate of the driver's socket, which the driver may close at any moment."""
    busy_since: float | None = None


class Deadlines:
    """Cuts a connection whose command has gone unanswered, which wakes the thread that waits.

    SQLAlchemy then replaces every connection that is as old.
    """

    def __init__(self, engine: Engine, seconds: float | None) -> None:
        self.seconds = seconds
        self._watched: dict[int, _Watched] = {}
        self._thread: threading.Thread | None = None
        if seconds and engine.dialect.driver in ("psycopg", "psycopg2"):
            # First, since SQLAlchemy's and the host's own hooks ask the server too.
            event.listen(engine, "connect", self._add, insert=True)
            event.listen(engine, "close", self._remove)
            event.listen(engine, "checkin", self._note_answer)
            event.listen(engine, "after_cursor_execute", self._after_statement)

    def _add(self, connection: Any, _: object) -> None:
        line = socket.socket(fileno=os.dup(connection.fileno()))
        self._watched[id(connection)] = _Watched(connection, line)
        if self._thread is None or not self._thread.is_alive():
            self._thread = threading.Thread(
                target=_watch, args=(weakref.ref(self),), name="envoy-deadlines", daemon=True
            )
            self._thread.start()

    def _remove(self, connection: Any, _: object) -> None:
        if watched := self._watched.pop(id(connection), None):
            watched.line.close()

    def _after_statement(self, connection: Connection, *_: object) -> None:
        self._note_answer(connection.connection.dbapi_connection)

    def _note_answer(self, connection: Any, *_: object) -> None:
        if watched := self._watched.get(id(connection)):
            watched.busy_since = None

    def cut_the_overdue(self, now: float) -> None:
        for watched in self._watched.copy().values():
            if watched.connection.closed:
                # One that broke while it was being set up may never be closed by the pool.
                self._remove(watched.connection, None)
            elif watched.connection.info.transaction_status != _ACTIVE:
                watched.busy_since = None
            elif (since := watched.busy_since) is None:
                watched.busy_since = now
            elif self.seconds and now - since >= self.seconds:
                log.warning(
                    "The database was silent for %g s (ENVOY_DATABASE_TIMEOUT_SECONDS).",
                    self.seconds,
                )
                watched.busy_since = None
                with suppress(OSError):
                    watched.line.shutdown(socket.SHUT_RDWR)


def _watch(reference: "weakref.ref[Deadlines]") -> None:
    # Adds up its own sleeps: by the clock, a paused process would find the database overdue.
    now = 0.0
    while deadlines := reference():
        with suppress(Exception):  # A connection can close between two looks at it.
            deadlines.cut_the_overdue(now)
        del deadlines
        time.sleep(_TICK_SECONDS)
        now += _TICK_SECONDS

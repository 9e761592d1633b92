"""Short sessions of Envoy's own on the host's database.

Never open one inside another, and never run a host's or a plugin's code inside one.
Rows stay readable after their session has closed.
"""

import os
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import datetime
from typing import Any

from sqlalchemy import Engine, event, func, select
from sqlalchemy.exc import InterfaceError, InternalError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.orm import Session

from envoy_flask.db.tables.base import Clock

OUTAGES = (OperationalError, InterfaceError, InternalError, PoolTimeout)
"""Errors that say the database cannot be reached now, and may pass."""


class Store:
    def __init__(self, host_engine: Engine) -> None:
        self._host_engine = host_engine
        self.is_sqlite = host_engine.dialect.name == "sqlite"
        self.schema = host_engine.get_execution_options().get("schema_translate_map", {}).get(None)
        """Where the host has moved tables that name no schema, as Envoy's do."""
        self._connect()

    def _connect(self) -> None:
        # A pool of our own, made like the host's. A request often holds one of the host's
        # connections while it waits for one of ours, so a shared pool would deadlock under load.
        host = self._host_engine
        self._pid = os.getpid()
        self._engine = Engine(host.pool.recreate(), host.dialect, host.url, hide_parameters=True)
        self._engine.update_execution_options(**host.get_execution_options())
        self._sqlite_writer = threading.Lock()
        if self.is_sqlite:
            event.listen(self._engine, "connect", _prepare_sqlite)

    @property
    def engine(self) -> Engine:
        if self._pid != os.getpid():
            self._engine.dispose(close=False)
            self._connect()
        return self._engine

    @contextmanager
    def read(self) -> Iterator[Session]:
        """A session that sees one moment of the database."""
        with self._session("BEGIN", "REPEATABLE READ") as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """A transaction, committed unless the block raises."""
        # SQLite's own waiting sleeps and retries; a lock hands over at once between threads.
        turn = self._sqlite_writer if self.is_sqlite else nullcontext()
        with turn, self._session("BEGIN IMMEDIATE", "READ COMMITTED") as session:
            if not self.is_sqlite:
                # A process that is paused in mid-transaction must not keep its locks.
                limit = "SET LOCAL idle_in_transaction_session_timeout = '10s'"
                session.connection().exec_driver_sql(limit)
            yield session
            session.commit()

    @contextmanager
    def _session(self, sqlite_begin: str, isolation: str) -> Iterator[Session]:
        with Session(self.engine, expire_on_commit=False) as session:
            if self.is_sqlite:
                session.connection().exec_driver_sql(sqlite_begin)
            else:
                session.connection(execution_options={"isolation_level": isolation})
            yield session


def _prepare_sqlite(connection: Any, _: object) -> None:
    connection.execute("PRAGMA busy_timeout = 30000")
    connection.create_function("envoy_casefold", 1, str.casefold, deterministic=True)


def advisory_lock(session: Session, name: str) -> None:
    """Hold back other transactions that give the same name until this one ends."""
    # On SQLite a writer is alone already.
    if session.get_bind().dialect.name == "postgresql":
        session.execute(select(func.pg_advisory_xact_lock(zlib.crc32(f"envoy:{name}".encode()))))


def database_now(session: Session) -> datetime:
    return session.execute(select(Clock())).scalar_one()

"""Short sessions of Envoy's own on the host's database.

Never open one inside another, and never run a host's or a plugin's code inside one.
Rows stay readable after their session has closed.
"""

import logging
import os
import threading
import time
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    Connection,
    Engine,
    Row,
    bindparam,
    delete,
    event,
    false,
    func,
    select,
)
from sqlalchemy.exc import InterfaceError, InternalError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.orm import Session

from envoy_flask.db import owner_config, pools, postgres
from envoy_flask.db.seal.entries import add_proof
from envoy_flask.db.seal.signing import SECRET_KEYS
from envoy_flask.db.tables.base import Clock
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.db.tables.periodic import PeriodicTask
from envoy_flask.errors import SetupError

log = logging.getLogger(__name__)

OUTAGES = (OperationalError, InterfaceError, InternalError, PoolTimeout)
"""Errors that say the database cannot be reached now, and may pass."""

# Connection, authorisation, rollback, resources, locks, shutdown, system; a standby; our own limit.
_PASSING_STATES = ("08", "28", "40", "53", "55", "57", "58", postgres.STANDBY, "25P03")
_LASTING_SQLITE = ("SQLITE_ERROR", "SQLITE_READONLY", "SQLITE_CORRUPT", "SQLITE_TOOBIG")
_NEW_RULES = "envoy_new_rules"
_SQLITE_BUSY_MS = 30_000
_SQLITE_LONGEST_RETRY_SECONDS = 0.1
_SQLITE_CACHE_KB = 256
_CHECKPOINT_TRIES, _CHECKPOINT_PATIENCE_MS = 10, 500
_LONGEST_IDLE_SECONDS = 10
_HOLD = select(func.pg_advisory_xact_lock(bindparam("number", type_=BigInteger)))
_SHARE = select(
    *(func.pg_advisory_xact_lock_shared(bindparam(key, type_=BigInteger)) for key in ("all", "own"))
)
_NOW = select(Clock())


class DatabaseFault(SetupError):
    """The database has answered, with an error that waiting will not cure."""


class CommitUnknown(OperationalError):
    """The answer to a commit was lost, and the database cannot say what became of it."""


event.listen(LedgerEntry, "before_insert", add_proof)


class Store:
    def __init__(self, host_engine: Engine, timeout: float | None = None) -> None:
        self._host_engine, self._timeout = host_engine, timeout
        self.is_sqlite = host_engine.dialect.name == "sqlite"
        self.schema = host_engine.get_execution_options().get("schema_translate_map", {}).get(None)
        """Where the host has moved tables that name no schema, as Envoy's do."""
        self.configs = owner_config.OwnerConfigs()
        self.rule_listeners: list[Callable[[str, Collection[str]], None]] = []
        """Each gets an owner and the tools whose rules have changed, after the commit."""
        self._idle_seconds = min(timeout or _LONGEST_IDLE_SECONDS, _LONGEST_IDLE_SECONDS)
        self.secret_keys: Callable[[], Sequence[str | bytes]] | None = None
        """For the ledger's seal. What a store writes without them is never sealed."""
        self._of_thread = threading.local()
        postgres.bound_logins(host_engine)
        pools.await_dialect(host_engine, timeout)
        self._connect()

    def _connect(self) -> None:
        self._pid = os.getpid()
        self._engine = pools.engine_like(self._host_engine)
        self._sqlite_queue, self._sqlite_writer = threading.Lock(), threading.Lock()
        self._deadlines = postgres.Deadlines(self._engine, self._timeout)
        postgres.prepare_engine(self._engine)
        if self.is_sqlite:
            event.listen(self._engine, "connect", _prepare_sqlite)
        event.listen(self._engine, "after_execute", owner_config.note_edit)
        event.listen(self._engine, "checkout", owner_config.forget_edits)

    @property
    def engine(self) -> Engine:
        if self._pid != os.getpid():
            self._engine.dispose(close=False)
            self._connect()
        return self._engine

    @property
    def commits(self) -> int:
        """How many transactions this thread has committed."""
        return getattr(self._of_thread, "commits", 0)

    @contextmanager
    def peek(self) -> Iterator[Session]:
        """An autocommit session, for queries that need no consistent snapshot."""
        with self.glance() as connection, self._session(connection) as session:
            yield session

    @contextmanager
    def glance(self) -> Iterator[Connection]:
        """As `peek`, for queries that need no ORM."""
        with self._connection() as connection:
            if not self.is_sqlite:
                connection.execution_options(isolation_level="AUTOCOMMIT")
            yield connection

    @contextmanager
    def read(self) -> Iterator[Session]:
        """A session that reads from one consistent snapshot."""
        with self._connection() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ").begin()
            with self._session(connection) as session:
                yield session

    @contextmanager
    def write(self, *, urgent: bool = False) -> Iterator[Session]:
        """A transaction, committed unless the block raises. An urgent one jumps SQLite's queue."""
        # SQLite's own waiting sleeps and retries; a lock hands over at once between threads.
        queue = self._sqlite_queue if self.is_sqlite and not urgent else nullcontext()
        turn = self._sqlite_writer if self.is_sqlite else nullcontext()
        with queue, turn, self._connection() as connection:
            transaction = None
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                transaction = postgres.begin_writing(connection, self._idle_seconds)
            with self._session(connection) as session:
                yield session
                session.flush()
            owner_config.revise_if_edited(connection)
            try:
                connection.commit()
            except OUTAGES as error:
                if not (connection.invalidated and self._has_committed(transaction, error)):
                    raise
            self._of_thread.commits = self.commits + 1
        for owner, tools in session.info.get(_NEW_RULES, ()):
            for listener in self.rule_listeners:
                try:
                    listener(owner, tools)
                except Exception:
                    log.exception("The rules are saved, but have not reached the waiting calls")

    def give_way(self) -> None:
        """Between the batches of a long job. SQLite's waiting writers only try now and then."""
        if self.is_sqlite:
            time.sleep(_SQLITE_LONGEST_RETRY_SECONDS)

    def config(self, owner: str | None) -> owner_config.OwnerConfig:
        """As it is now. Under a caller's lock, use `Transaction.config`."""
        pinned: dict[str | None, owner_config.OwnerConfig] = getattr(self._of_thread, "pinned", {})
        if owner in pinned:
            return pinned[owner]
        with self.glance() as connection:
            return self.configs.current(connection, owner)

    @contextmanager
    def pinning(self, owner: str, config: owner_config.OwnerConfig) -> Iterator[None]:
        """Have `config` give one that was just read, for a short block. Transactions ignore it."""
        self._of_thread.pinned = {owner: config}
        try:
            yield
        finally:
            self._of_thread.pinned = {}

    @contextmanager
    def without_deadline(self) -> Iterator[None]:
        """For a migration, whose statements may take any time."""
        deadlines = self._deadlines
        deadlines.seconds, idle, self._idle_seconds = None, self._idle_seconds, 0
        try:
            yield
        finally:
            deadlines.seconds, self._idle_seconds = self._timeout, idle

    def check_writable(self) -> None:
        """Raise `DatabaseFault` for a SQLite file that cannot be written. A busy one can be."""
        if self.is_sqlite:
            with suppress(OperationalError), self._connection() as connection:
                connection.exec_driver_sql("PRAGMA busy_timeout = 0")
                try:
                    connection.execute(delete(PeriodicTask).where(false()))
                finally:
                    connection.exec_driver_sql(f"PRAGMA busy_timeout = {_SQLITE_BUSY_MS}")

    def empty_log(self) -> bool:
        """Drop the old pages that SQLite's log keeps. False if a reader goes on needing them."""
        if not self.is_sqlite:
            return True
        with self._connection() as connection:
            # Writers are held back for as long as a checkpoint waits.
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {_CHECKPOINT_PATIENCE_MS}")
            try:
                for _ in range(_CHECKPOINT_TRIES):
                    is_busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
                    if not is_busy:
                        return True
                    time.sleep(0.1)
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {_SQLITE_BUSY_MS}")
        return False

    def _session(self, connection: Connection) -> Session:
        return Session(connection, info={SECRET_KEYS: self.secret_keys})

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (OperationalError, InternalError) as error:
            if not _is_lasting(error.orig):
                raise
            cause = str(error.orig).partition("\n")[0]
            raise DatabaseFault(
                f"The database refuses: {cause}. An operator has to correct that."
            ) from error

    def _has_committed(self, transaction: Row[Any] | None, lost: Exception) -> bool:
        give_up, fate = time.monotonic() + self._idle_seconds + 1, "in progress"
        while transaction and fate == "in progress" and time.monotonic() < give_up:
            try:
                with suppress(*OUTAGES), self.glance() as connection:
                    fate = postgres.fate_of(connection, transaction)
            except DatabaseFault as fault:
                # On its own, it would tell the caller that nothing was written.
                raise CommitUnknown("COMMIT", None, lost) from fault
            if fate in ("committed", "aborted"):
                log.warning("The answer to a commit was lost. It is %s.", fate)
                return fate == "committed"
            time.sleep(0.1)
        raise CommitUnknown("COMMIT", None, lost)


def _is_lasting(error: Any) -> bool:
    if name := getattr(error, "sqlite_errorname", None):
        return str(name).startswith(_LASTING_SQLITE)
    state = postgres.state_of(error)
    return bool(state) and not state.startswith(_PASSING_STATES)


def _prepare_sqlite(connection: Any, _: object) -> None:
    # The driver's default. On a host that sets autocommit, SQLAlchemy may skip our rollbacks.
    connection.isolation_level = "DEFERRED"
    connection.execute(f"PRAGMA busy_timeout = {_SQLITE_BUSY_MS}")
    # Each connection has a cache of its own, which any other's commit empties. The system has one.
    connection.execute(f"PRAGMA cache_size = -{_SQLITE_CACHE_KB}")
    # Some builds leave deleted text in the file until its space is used again.
    connection.execute("PRAGMA secure_delete = ON")
    connection.create_function("envoy_casefold", 1, str.casefold, deterministic=True)


def advisory_lock(session: Session, name: str) -> None:
    """Hold back other transactions that give the same name until this one ends."""
    # SQLite allows only one writer anyway.
    if session.get_bind().dialect.name == "postgresql":
        session.execute(_HOLD, {"number": _lock_number(name)})


def hold_policy(session: Session, owner: str | None) -> None:
    """Wait for the owner's claims, or every owner's, and hold new ones back until the commit."""
    advisory_lock(session, "policy" if owner is None else f"policy:{owner}")


def announce_rules(session: Session, owner: str, tools: Collection[str]) -> None:
    """Have the store's `rule_listeners` told, if this transaction commits."""
    session.info.setdefault(_NEW_RULES, []).append((owner, tools))


def share_policy(session: Session, owner: str) -> None:
    """For a claim: the policy that it reads after this stays in force until it commits."""
    if session.get_bind().dialect.name == "postgresql":
        session.execute(
            _SHARE, {"all": _lock_number("policy"), "own": _lock_number(f"policy:{owner}")}
        )


def _lock_number(name: str) -> int:
    return zlib.crc32(f"envoy:{name}".encode())


def database_now(session: Session) -> datetime:
    return session.execute(_NOW).scalar_one()

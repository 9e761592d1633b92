"""Bringing the database's schema up to date, and telling whether it is."""

import importlib
import pkgutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData, column, event, func, inspect, select, table
from sqlalchemy.exc import OperationalError

from envoy_flask.db import tables
from envoy_flask.db.seal import chain
from envoy_flask.db.store import Store, advisory_lock
from envoy_flask.db.tables.base import Base
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.db.tables.seal import Link
from envoy_flask.db.tables.waiting import list_missing
from envoy_flask.errors import SetupError

VERSION_TABLE = "envoy_alembic_version"

_PACKAGE = Path(__file__).parent.parent
# Inside the package in a wheel, beside it in a checkout.
MIGRATIONS = next(
    folder
    for folder in (_PACKAGE / "migrations", _PACKAGE.parent / "migrations")
    if (folder / "env.py").exists()
)


def metadata() -> MetaData:
    """Every table of Envoy's."""
    for module in pkgutil.iter_modules(tables.__path__):
        importlib.import_module(f"{tables.__name__}.{module.name}")
    return Base.metadata


def upgrade(store: Store) -> bool:
    """Apply what is missing, in one transaction. Tells whether it switched SQLite to WAL."""
    _require_a_file(store)
    has_switched = store.is_sqlite and _use_wal(store)
    if _version(store) not in (None, *_revisions()):
        check(store, "")
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with _without_foreign_keys(store), store.without_deadline(), store.write() as session:
        advisory_lock(session, "upgrade")
        if store.schema and not store.is_sqlite:
            # Alembic writes some statements as text, which `schema_translate_map` does not reach.
            name = store.engine.dialect.identifier_preparer.quote_schema(store.schema)
            session.execute(select(func.set_config("search_path", name, True)))
        config.attributes["connection"] = session.connection()
        had_seal = inspect(session.connection()).has_table(Link.__tablename__, store.schema)
        command.upgrade(config, "head")
        # Only this once are entries taken on trust: a restart must not seal what was altered.
        if store.secret_keys and not had_seal and session.scalar(select(LedgerEntry.id).limit(1)):
            chain.begin(session)
        list_missing(session.connection())
    return has_switched


@contextmanager
def _without_foreign_keys(store: Store) -> Iterator[None]:
    """SQLite alters a table by replacing it, which fails or cascades where a host enforces them."""
    if not store.is_sqlite:
        yield
        return

    def switch_off(connection: Any, *_: object) -> None:
        connection.execute("PRAGMA foreign_keys = OFF")

    event.listen(store.engine, "checkout", switch_off)
    try:
        yield
    finally:
        event.remove(store.engine, "checkout", switch_off)
        store.engine.dispose()


def check(store: Store, upgrade_command: str) -> None:
    """Raise `SetupError` unless the schema is the one that this code expects."""
    _require_a_file(store)
    version = _version(store)
    if version is not None and version not in _revisions():
        raise SetupError("The database was written by a newer Envoy. Upgrade envoy-flask.")
    if version != _revisions()[0]:
        raise SetupError(f"The database schema is behind. Run: {upgrade_command}")


@cache
def _revisions() -> list[str]:
    """Newest first."""
    return [script.revision for script in ScriptDirectory(MIGRATIONS).walk_revisions()]


def _version(store: Store) -> str | None:
    with store.read() as session:
        if not inspect(session.connection()).has_table(VERSION_TABLE, store.schema):
            return None
        return session.scalar(
            select(table(VERSION_TABLE, column("version_num"), schema=store.schema))
        )


def _require_a_file(store: Store) -> None:
    if store.is_sqlite and store.engine.url.database in (None, "", ":memory:"):
        raise SetupError("Envoy's threads cannot share a SQLite database in memory. Use a file.")


def _use_wal(store: Store) -> bool:
    """Let readers and a writer work side by side. The mode stays with the file."""
    with store.engine.connect() as connection:
        # Switching fails at once, whatever the busy timeout, while another process switches.
        for attempts_left in reversed(range(100)):
            try:
                before = connection.exec_driver_sql("PRAGMA journal_mode").scalar()
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                break
            except OperationalError:
                if not attempts_left:
                    raise
                time.sleep(0.05)
    return before != "wal"

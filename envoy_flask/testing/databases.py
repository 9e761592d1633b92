"""Databases with Envoy's tables and nothing in them."""

import tempfile
from functools import cache
from pathlib import Path

from sqlalchemy import create_engine

from envoy_flask.db import schema
from envoy_flask.db.store import Store


def migrated(url: str) -> str:
    store = Store(create_engine(url))
    schema.upgrade(store)
    store.engine.dispose()
    return url


def sqlite_at(path: Path) -> str:
    """Its URL. A new one is a copy, since running every migration takes longer than most tests."""
    if not path.exists():
        path.write_bytes(_empty_sqlite())
    return f"sqlite:///{path}"


@cache
def _empty_sqlite() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        migrated(f"sqlite:///{folder}/envoy.db")
        return Path(folder, "envoy.db").read_bytes()

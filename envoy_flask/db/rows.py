"""Finding a row by its key, where that happens for every turn or call."""

from functools import cache
from typing import Any, TypeVar

from sqlalchemy import Connection, Select, bindparam, select

from envoy_flask.db.core_rows import loaded
from envoy_flask.db.tables.base import Base

Row = TypeVar("Row", bound=Base)


def find_row(connection: Connection, table: type[Row], key: str | int) -> Row | None:
    """In half the time of `session.get`. The row is as `loaded` gives it."""
    values = connection.execute(_by_key(table), {"key": key}).first()
    return loaded(table, values) if values else None


@cache
def _by_key(table: Any) -> Select[Any]:
    (key,) = table.__table__.primary_key
    return select(table.__table__).where(key == bindparam("key"))

"""Finding a row by its key, where that happens for every turn or call."""

from functools import cache
from typing import Any, TypeVar

from sqlalchemy import Select, bindparam, select
from sqlalchemy.orm import Session

from envoy_flask.db.tables.base import Base

Row = TypeVar("Row", bound=Base)


def find_row(session: Session, table: type[Row], key: str | int) -> Row | None:
    """As `session.get`, which builds its statement each time and so takes twice as long."""
    row: Row | None = session.scalar(_by_key(table), {"key": key})
    return row


@cache
def _by_key(table: Any) -> Select[Any]:
    (key,) = table.__table__.primary_key
    return select(table).where(key == bindparam("key"))

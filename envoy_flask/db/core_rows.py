"""Loading and storing one mapped row through Core, on the path that every call or turn takes.

The ORM spends more on planning a load or a flush than on its statement. These functions follow no
relationship and fire none of the mapper's events.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any, TypeVar, cast

from sqlalchemy import Connection, Insert, Select, Update, bindparam, inspect, select
from sqlalchemy.orm import Session, attributes, make_transient_to_detached
from sqlalchemy.orm.exc import StaleDataError

from envoy_flask.db.tables.base import Base

Row = TypeVar("Row", bound=Base)


def loaded(table: type[Row], values: Iterable[Any]) -> Row:
    """From the values of all its columns, in order. A session that is given it tracks changes."""
    columns = _columns(table)
    row = cast(Row, inspect(table).class_manager.new_instance())
    vars(row).update(zip(columns, values, strict=True))
    make_transient_to_detached(row)
    return row


def find_row(connection: Connection, table: type[Row], key: str | int) -> Row | None:
    values = connection.execute(_select(table), {"key": key}).first()
    return loaded(table, values) if values else None


def insert(connection: Connection, row: Base) -> None:
    """Afterwards it is as `loaded` would give it."""
    columns, held = _columns(type(row)), vars(row)
    given = {name: held[key] for key, name in columns.items() if held.get(key) is not None}
    result: Any = connection.execute(_insert(type(row)), given)
    with_defaults = result.last_inserted_params() | {"id": result.inserted_primary_key[0]}
    held.update({key: with_defaults.get(name) for key, name in columns.items()})
    make_transient_to_detached(row)


def update(connection: Connection, row: Base) -> None:
    """Store what has changed in a row that is in no session."""
    held, untouched = vars(row), inspect(row).unmodified
    changed = {
        name: held[key]
        for key, name in _columns(type(row)).items()
        if key not in untouched and attributes.get_history(row, key).added
    }
    if not changed:
        return
    if not connection.execute(_update(type(row)), {"key": held["id"], **changed}).rowcount:
        raise StaleDataError(f"The row {held['id']} of {row.__tablename__} is gone.")


def flush(session: Session, row: Base) -> None:
    """Store what has changed in a row of the session, which it then leaves."""
    if row in session and inspect(row).modified:
        session.expunge(row)
        update(session.connection(), row)


@cache
def _columns(table: Any) -> dict[str, str]:
    """The name of each column, by its attribute."""
    # The ORM would do this at its first query, and a new process may not have made one.
    table.registry.configure()
    key_of = inspect(table).get_property_by_column
    return {key_of(column).key: column.name for column in table.__table__.columns}


@cache
def _select(table: Any) -> Select[Any]:
    return select(table.__table__).where(table.__table__.c.id == bindparam("key"))


@cache
def _insert(table: Any) -> Insert:
    return Insert(table.__table__)


@cache
def _update(table: Any) -> Update:
    return Update(table.__table__).where(table.__table__.c.id == bindparam("key"))

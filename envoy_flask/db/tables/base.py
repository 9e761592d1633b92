"""The declarative base, and column types that behave alike on SQLite and PostgreSQL."""

import json
import uuid
from dataclasses import fields
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any, ClassVar

from pydantic import TypeAdapter
from sqlalchemy import (
    BigInteger,
    DateTime,
    Dialect,
    Integer,
    MetaData,
    Text,
    TypeDecorator,
    false,
    text,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column
from sqlalchemy.sql.functions import FunctionElement

from envoy_flask import exact_json
from envoy_flask.text import storable


def utc_now() -> datetime:
    return datetime.now(UTC)


def new_id() -> str:
    return uuid.uuid4().hex


class AnyText(TypeDecorator[str]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return None if value is None else storable(value)


class Json(TypeDecorator[Any]):
    """JSON kept as text, so key order and escapes come back as they went in.

    A change is noticed only when the attribute is assigned.
    """

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else _JSON.encode(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)

    def compare_values(self, x: Any, y: Any) -> bool:
        # To Python, 1, 1.0 and True are equal.
        return repr(x) == repr(y)


class ExactJson(Json):
    """Its numbers keep the digits that a float would round."""

    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else exact_json.dumps(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value, parse_float=exact_json.number)

    def compare_values(self, x: Any, y: Any) -> bool:
        return exact_json.dumps(x) == exact_json.dumps(y)


class Typed(Json):
    """A frozen dataclass, kept as JSON without the fields that have their default."""

    cache_ok = True

    def __init__(self, shape: type) -> None:
        super().__init__()
        self.shape, self._adapter = shape, TypeAdapter[Any](shape)

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else _TYPED_JSON.encode(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else self._adapter.validate_python(json.loads(value))


def _plain(value: Any) -> Any:
    if isinstance(value, frozenset):
        return sorted(value)
    defaults = _defaults_of(value.__class__)
    return {name: part for name, usual in defaults if (part := getattr(value, name)) != usual}


# `json.dumps` would make an encoder for each value.
_JSON = json.JSONEncoder(separators=(",", ":"))
_TYPED_JSON = json.JSONEncoder(separators=(",", ":"), default=_plain)


@cache
def _defaults_of(shape: Any) -> list[tuple[str, Any]]:
    return [(each.name, each.default) for each in fields(shape)]


class UtcTime(TypeDecorator[datetime]):
    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return None if value is None else value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return None if value is None else value.replace(tzinfo=UTC)


class Clock(FunctionElement[datetime]):
    """The database's time: the one clock that every machine shares."""

    type = UtcTime()
    inherit_cache = True


@compiles(Clock, "sqlite")
def _sqlite_clock(*_: Any, **__: Any) -> str:
    return "strftime('%Y-%m-%d %H:%M:%f000', 'now')"


@compiles(Clock)
def _postgresql_clock(*_: Any, **__: Any) -> str:
    return "timezone('utc', clock_timestamp())"


# SQLite numbers only a column that is declared INTEGER, and that has 64 bits there.
WideInteger = BigInteger().with_variant(Integer, "sqlite")
Serial = Annotated[int, mapped_column(WideInteger, primary_key=True)]


def flag() -> Mapped[bool]:
    """False at first, also in the rows that were there before the column."""
    return mapped_column(default=False, server_default=false())


def counter() -> Mapped[int]:
    return mapped_column(default=0, server_default=text("0"))


def typed(shape: type) -> Mapped[Any]:
    return mapped_column(Typed(shape), default=shape(), server_default="{}")


def where(condition: str) -> dict[str, Any]:
    """Makes an index partial."""
    return {"sqlite_where": text(condition), "postgresql_where": text(condition)}


class Base(DeclarativeBase):
    """Apart from the host's own metadata. Every table's name begins with `envoy_`.

    SQLite does not enforce foreign keys, so code deletes children itself.
    """

    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: AnyText,
        datetime: UtcTime,
        dict[str, Any]: Json,
        list[str]: Json,
        list[int]: Json,
        list[dict[str, Any]]: Json,
    }


class Leased:
    """A row that one job at a time works on. Only the holder of the token may write its result."""

    lease_token: Mapped[str | None]
    lease_until: Mapped[datetime | None]
    deaths: Mapped[int] = mapped_column(default=0)
    """How often its job broke off."""

    def end_lease(self) -> None:
        self.lease_token = self.lease_until = None

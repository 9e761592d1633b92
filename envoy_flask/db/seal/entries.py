"""An entry as the database holds it: its salted digest, and the proof that Envoy wrote it.

A column at its default is left out, so a migration can add one without breaking the seal. It must
not rename a column, change a default or rewrite a value.
"""

import hashlib
import json
import secrets
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, TypeAlias

from sqlalchemy import (
    Column,
    Connection,
    Dialect,
    False_,
    MetaData,
    Select,
    Table,
    select,
    type_coerce,
)
from sqlalchemy.orm import Session
from sqlalchemy.types import NullType

from envoy_flask.db.seal.signing import SECRET_KEYS, Signer
from envoy_flask.db.tables.ledger import LedgerEntry

Stored: TypeAlias = Mapping[Any, Any]


def _default_of(column: Column[Any]) -> str | None:
    default = getattr(column.server_default, "arg", None)
    if default is None:
        return None
    return "0" if isinstance(default, False_) else str(default)


_COLUMNS = LedgerEntry.metadata.tables[LedgerEntry.__tablename__].columns
_DEFAULTS = {column.name: _default_of(column) for column in _COLUMNS}
# The defaults are flags, which every driver takes as they are.
_BLANK = {each.name: getattr(each.default, "arg", None) for each in _COLUMNS if each.name != "id"}
# Its columns have no types, which would encode the values a second time.
_INSERT = Table(LedgerEntry.__tablename__, MetaData(), *map(Column, _BLANK)).insert()


def as_stored(table: Any) -> "Select[*tuple[Any, ...]]":
    """Selects rows unparsed: parsing would hide some changes, and fail on others."""
    source: Table = table.__table__
    return select(*(type_coerce(each, NullType()).label(each.name) for each in source.columns))


def text_of(value: Any) -> str | None:
    """The same on SQLite and PostgreSQL."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, datetime):
        return value.replace(tzinfo=None).isoformat(" ", "microseconds")
    if isinstance(value, bool) or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    return repr(value)


def _content(entry: Stored, *without: str) -> str:
    texts = [
        (name, text)
        for name, value in entry.items()
        if (text := text_of(value)) != _DEFAULTS.get(name) and name not in without
    ]
    return json.dumps(sorted(texts))


def digest_of(entry: Stored, salt: object) -> str:
    return hashlib.sha256(f"{salt}\0{_content(entry)}".encode()).hexdigest()


def append(session: Session, entries: Sequence[Mapping[str, Any]]) -> None:
    """Sign entries, given by their columns, and insert them in one statement. It takes no lock."""
    if entries:
        connection = session.connection()
        connection.execute(_INSERT, [_signed(session, connection, each) for each in entries])


def add_proof(_: object, connection: Connection, entry: LedgerEntry) -> None:
    """Sign an entry that the ORM is about to insert."""
    if session := Session.object_session(entry):
        columns = {name: getattr(entry, name) for name in _BLANK}
        entry.proof = _signed(session, connection, columns)["proof"]


def _signed(session: Session, connection: Connection, entry: Mapping[str, Any]) -> dict[str, Any]:
    """Its values as the driver gets them, so that what is signed is what is stored."""
    encoders = _encoders(connection.dialect)
    stored = _BLANK | {name: encoders[name](it) for name, it in entry.items() if it is not None}
    if session.info.get(SECRET_KEYS):
        nonce = secrets.token_hex(12)
        signature = Signer.of(session).sign("entry", nonce + _content(stored, "proof"))
        stored["proof"] = f"{nonce}.{signature}"
    return stored


@lru_cache
def _encoders(dialect: Dialect) -> dict[str, Callable[[Any], Any]]:
    return {
        column.name: column.type.dialect_impl(dialect).bind_processor(dialect) or (lambda it: it)
        for column in _COLUMNS
    }


def proven_nonce(entry: Stored, signer: Signer) -> str | None:
    """The nonce of the entry's proof, if Envoy wrote the entry as it now stands."""
    nonce, _, signature = str(entry["proof"]).partition(".")
    is_ours = signer.accepts("entry", nonce + _content(entry, "id", "proof"), signature)
    return nonce if is_ours else None

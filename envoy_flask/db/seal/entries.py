"""An entry as the database holds it: its salted digest, and the proof that Envoy wrote it.

A column at its default is left out, so a migration can add one without breaking the seal. It must
not rename a column, change a default or rewrite a value.
"""

import hashlib
import json
import secrets
from collections.abc import Mapping
from datetime import datetime
from typing import Any, TypeAlias

from sqlalchemy import Column, Connection, False_, Select, Table, select, type_coerce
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
    texts = ((name, text_of(value)) for name, value in entry.items() if name not in without)
    return json.dumps(sorted(pair for pair in texts if pair[1] != _DEFAULTS.get(pair[0])))


def digest_of(entry: Stored, salt: object) -> str:
    return hashlib.sha256(f"{salt}\0{_content(entry)}".encode()).hexdigest()


def add_proof(_: object, connection: Connection, entry: LedgerEntry) -> None:
    """Sign an entry that is about to be inserted. It takes no statement and no lock."""
    session, dialect = Session.object_session(entry), connection.dialect
    if session is None or not session.info.get(SECRET_KEYS):
        return
    stored = {}
    for column in _COLUMNS:
        value = getattr(entry, column.name)
        if value is None:
            value = getattr(column.default, "arg", None)
        bind = column.type.dialect_impl(dialect).bind_processor(dialect)
        stored[column.name] = bind(value) if bind else value
    nonce = secrets.token_hex(12)
    signature = Signer.of(session).sign("entry", nonce + _content(stored, "id", "proof"))
    entry.proof = f"{nonce}.{signature}"


def proven_nonce(entry: Stored, signer: Signer) -> str | None:
    """The nonce of the entry's proof, if Envoy wrote the entry as it now stands."""
    nonce, _, signature = str(entry["proof"]).partition(".")
    is_ours = signer.accepts("entry", nonce + _content(entry, "id", "proof"), signature)
    return nonce if is_ours else None

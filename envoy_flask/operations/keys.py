"""Changing the secret key without losing what it encrypts: every column named `sealed_*`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Column, select, update
from sqlalchemy.orm import Session

from envoy_flask.db import schema
from envoy_flask.db.encryption import Keyring
from envoy_flask.db.seal import chain
from envoy_flask.errors import SetupError
from envoy_flask.runtime import Runtime


@dataclass(frozen=True)
class Stored:
    column: Column[Any]
    row: str
    sealed: str

    def __str__(self) -> str:
        kind = self.column.table.name.removeprefix("envoy_")
        return f"the {self.column.name.removeprefix('sealed_')} of {kind} {self.row}"


def survey(rt: Runtime, session: Session) -> tuple[list[Stored], list[str]]:
    """The secrets that only an old key decrypts, and the names of those that no key does."""
    current, every = Keyring(rt.secret_keys[:1]), rt.keyring()
    stale = [each for each in _stored(session) if not current.opens(each.sealed)]
    unreadable = [str(each) for each in stale if not every.opens(each.sealed)]
    return [each for each in stale if every.opens(each.sealed)], unreadable


def reseal(rt: Runtime) -> int:
    """Re-encrypt all secrets with the current key, atomically. Returns how many changed."""
    every = rt.keyring()
    with rt.store.write() as session:
        stale, unreadable = survey(rt, session)
        if unreadable:
            raise SetupError(f"Nothing was changed. {advice_on(unreadable)}")
        for each in stale:
            # Found by its value, so one that an operator has replaced meanwhile is left alone.
            row = update(each.column.table).where(each.column == each.sealed)
            session.execute(row.values({each.column: every.encrypt(every.decrypt(each.sealed))}))
    chain.bring_up_to_date(rt.store)
    return len(stale)


def advice_on(unreadable: list[str]) -> str:
    return (
        f"No secret key opens {', '.join(unreadable)}. "
        "Put the former key in ENVOY_OLD_SECRET_KEYS, or enter the value again."
    )


def _stored(session: Session) -> Iterator[Stored]:
    for _, table in sorted(schema.metadata().tables.items()):
        for column in table.columns:
            if column.name.startswith("sealed_"):
                rows = session.execute(select(column, *table.primary_key).where(column != ""))
                for sealed, *key in rows.all():
                    yield Stored(column, ":".join(map(str, key)), sealed)

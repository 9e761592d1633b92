"""Idempotency keys: a repeated request gets what the first one created."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from envoy_flask import exact_json
from envoy_flask.db.store import advisory_lock
from envoy_flask.db.tables.base import Base, utc_now
from envoy_flask.errors import BadInput

_KEY_CHARS = 255


class IdempotencyRecord(Base):
    __tablename__ = "envoy_receipt"

    key: Mapped[str] = mapped_column(primary_key=True)
    request: Mapped[str]
    made: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=utc_now, index=True)


_BY_KEY = select(IdempotencyRecord.__table__).where(IdempotencyRecord.key == bindparam("key"))


def digest(*parts: Any) -> str:
    return hashlib.sha256(exact_json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


@dataclass(frozen=True)
class IdempotencyKey:
    """A key, and what was asked under it. Both are digests."""

    key: str
    request: str = ""

    @classmethod
    def of(cls, key: str | None, scope: object, request: object) -> Self | None:
        """`scope` names the user and the operation, so that their keys cannot collide."""
        if key is None:
            return None
        if not 0 < len(key) <= _KEY_CHARS:
            raise BadInput(f"An idempotency key has from 1 to {_KEY_CHARS} characters.")
        return cls(digest(scope, key), digest(request))

    def earlier(self, session: Session) -> str | None:
        record = session.connection().execute(_BY_KEY, {"key": self.key}).first()
        if record and record.request != self.request:
            raise BadInput("This idempotency key was used before, with another request.")
        return record.made if record else None

    def claim(self, session: Session) -> str | None:
        """Like `earlier`, but blocks a request with the same key until this transaction ends."""
        advisory_lock(session, f"receipt:{self.key}")
        return self.earlier(session)

    def keep(self, session: Session, made: str) -> None:
        session.merge(
            IdempotencyRecord(key=self.key, request=self.request, made=made, created_at=utc_now())
        )


class Repeated(Exception):
    """Raised to roll back a transaction whose request was already carried out."""

    def __init__(self, made: str) -> None:
        self.made = made

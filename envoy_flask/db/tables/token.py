"""API tokens. Only a hash is stored, so the token itself is seen once."""

import hashlib
import secrets
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, bindparam, delete, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from envoy_flask.db import core_rows
from envoy_flask.db.tables.base import Base, flag, new_id, utc_now
from envoy_flask.db.tables.oauth import AuthorizationCode


class Token(Base):
    __tablename__ = "envoy_token"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    user_id: Mapped[str] = mapped_column(index=True)
    label: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=utc_now)
    expires_at: Mapped[datetime | None]
    owner: Mapped[str | None]
    """Its holder's, when it was made."""
    toolsets: Mapped[list[str] | None]
    """Set for an agent's token, which can only make and read calls in these toolsets."""
    trusted: Mapped[bool] = flag()

    # The rest is set for an agent that connected by URL.
    client_id: Mapped[str | None]
    redirect_uri: Mapped[str | None]
    resource: Mapped[str | None]
    """The one address that takes it."""
    secret_expires_at: Mapped[datetime | None]
    """When its client has to refresh. Its waiting calls outlast that."""
    refresh_digest: Mapped[str | None]
    family_digest: Mapped[str | None] = mapped_column(index=True)
    """Of the part that all its refresh tokens share."""

    @property
    def is_agent(self) -> bool:
        return self.toolsets is not None

    @property
    def has_expired(self) -> bool:
        return has_passed(self.expires_at)


# Built once, as every request with a token asks it.
_BY_DIGEST = select(Token.__table__).where(Token.digest == bindparam("digest"))


def has_passed(expiry: datetime | None) -> bool:
    return expiry is not None and expiry <= utc_now()


def new_secret() -> str:
    return f"envoy_{secrets.token_urlsafe(32)}"


def issue_token(session: Session, user_id: str, label: str, **columns: Any) -> str:
    secret = new_secret()
    session.add(Token(user_id=user_id, label=label, digest=digest_of(secret), **columns))
    return secret


def live_token(connection: Connection, secret: str) -> Token | None:
    row = connection.execute(_BY_DIGEST, {"digest": digest_of(secret)}).first()
    if row is None or (token := core_rows.loaded(Token, row)).has_expired:
        return None
    return None if has_passed(token.secret_expires_at) else token


def digest_of(secret: str) -> str:
    # A fast hash is enough: there are 256 random bits to guess.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def revoke_tokens_of(session: Session, user_id: str) -> None:
    session.execute(delete(AuthorizationCode).filter_by(user_id=user_id))
    session.execute(delete(Token).where(Token.user_id == user_id))

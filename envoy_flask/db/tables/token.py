"""API tokens. Only a hash is stored, so the token itself is seen once."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Mapped, Session, mapped_column

from envoy_flask.db.tables.base import Base, new_id, utc_now
from envoy_flask.errors import Missing


class Token(Base):
    __tablename__ = "envoy_token"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    user_id: Mapped[str] = mapped_column(index=True)
    label: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=utc_now)


def issue_token(session: Session, user_id: str, label: str) -> str:
    secret = f"envoy_{secrets.token_urlsafe(32)}"
    session.add(Token(user_id=user_id, label=label, digest=digest_of(secret)))
    return secret


def token_holder(session: Session, secret: str) -> str | None:
    return session.scalar(select(Token.user_id).where(Token.digest == digest_of(secret)))


def tokens_of(session: Session, user_id: str) -> Sequence[Token]:
    """Newest first."""
    theirs = select(Token).where(Token.user_id == user_id)
    return session.scalars(theirs.order_by(Token.created_at.desc())).all()


def revoke_token(session: Session, user_id: str, token_id: str) -> Token:
    token = session.get(Token, token_id)
    if token is None or token.user_id != user_id:
        raise Missing("There is no such token. It may have been revoked already.")
    session.delete(token)
    return token


def digest_of(secret: str) -> str:
    # A fast hash is enough: there are 256 random bits to guess.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()

"""The standalone app's users and their sessions. In a host these tables stay empty."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, true
from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base, Serial, utc_now


class Account(Base):
    """Never renamed, so a name in the ledger means one person."""

    __tablename__ = "envoy_account"
    __table_args__ = (Index(None, "oidc_issuer", "oidc_subject", unique=True),)

    id: Mapped[str] = mapped_column(primary_key=True)
    """The name, with its case folded."""
    name: Mapped[str]
    email: Mapped[str | None]
    password_hash: Mapped[str]
    """Empty if they have no password. Someone who is linked to a provider never has one."""
    oidc_issuer: Mapped[str | None]
    oidc_subject: Mapped[str | None]
    confirmed_at: Mapped[datetime | None]
    """When a linked account was last known to belong here. None once it was turned away."""
    roles: Mapped[list[str]] = mapped_column(default=list)
    is_active: Mapped[bool] = mapped_column(default=True)
    revision: Mapped[int] = mapped_column(default=1)
    """Rises with each admin's edit, so that the user's open pages are checked again."""
    created_at: Mapped[datetime] = mapped_column(default=utc_now)


class SignIn(Base):
    """A browser's session. Deleting the row ends it, whoever has a copy of the cookie."""

    __tablename__ = "envoy_sign_in"

    digest: Mapped[str] = mapped_column(primary_key=True)
    account_id: Mapped[str] = mapped_column(ForeignKey("envoy_account.id"), index=True)
    expires_at: Mapped[datetime]
    by_password: Mapped[bool] = mapped_column(server_default=true())


class PasswordAttempt(Base):
    """A try at a password in the last minute that has not proved right."""

    __tablename__ = "envoy_password_attempt"

    id: Mapped[Serial]
    name_digest: Mapped[str]
    """Not the name itself: people type their password there by mistake."""
    address: Mapped[str] = mapped_column(index=True)
    at: Mapped[datetime] = mapped_column(index=True)

"""What comes before the token of an agent that connects by URL: its client, and its code."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base, flag, utc_now


class RegisteredClient(Base):
    """Anyone may register one, so nothing in it is vouched for."""

    __tablename__ = "envoy_oauth_client"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    redirect_uris: Mapped[list[str]]
    created_at: Mapped[datetime] = mapped_column(default=utc_now)
    source: Mapped[str]
    """A keyed digest of the network address that registered it."""
    allowed: Mapped[bool] = flag()
    """Somebody has let it connect, so it no longer makes room for newer ones."""


class AuthorizationCode(Base):
    """A person's consent, until the client trades it for a token."""

    __tablename__ = "envoy_oauth_code"

    digest: Mapped[str] = mapped_column(primary_key=True)
    client_id: Mapped[str]
    label: Mapped[str]
    user_id: Mapped[str]
    owner: Mapped[str]
    toolset: Mapped[str]
    resource: Mapped[str]
    redirect_uri: Mapped[str]
    code_challenge: Mapped[str]
    expires_at: Mapped[datetime]
    token_id: Mapped[str | None]
    """What it was traded for. A second trade revokes that."""

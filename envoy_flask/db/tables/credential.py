"""People's own accounts with the services that tools act on."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base


class StoredCredential(Base):
    __tablename__ = "envoy_credential"

    user_id: Mapped[str] = mapped_column(primary_key=True)
    owner: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    sealed_tokens: Mapped[str | None]
    """JSON with `access_token`, and for OAuth `refresh_token` and `expires_at`."""
    sealed_sign_in: Mapped[str | None]
    """What `Credential.begin` gave, until the person is back from the service."""
    connected_at: Mapped[datetime | None]
    refreshing_until: Mapped[datetime | None]
    """A refresh token may be good for one use, so one job refreshes while the others wait."""

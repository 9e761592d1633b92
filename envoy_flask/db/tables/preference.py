"""What an owner's admins chose on the Settings page."""

from sqlalchemy import false, true
from sqlalchemy.orm import Mapped, Session, mapped_column

from envoy_flask.db.tables.base import Base

SWITCHES = {
    "agents_connect": True,
    "assistants_only": False,
    "two_people": True,
    "untrusted_attachments": True,
    "untrusted_web_search": True,
}
"""The on/off settings, each with its default."""


class Preferences(Base):
    __tablename__ = "envoy_preferences"

    owner: Mapped[str] = mapped_column(primary_key=True)
    revision: Mapped[int] = mapped_column(default=0)
    """Counts saves, for a PUT that names the one that it read."""
    approval_expiry_seconds: Mapped[int | None]
    assistants_only: Mapped[bool] = mapped_column(default=False)
    two_people: Mapped[bool] = mapped_column(default=True, server_default=false())
    untrusted_attachments: Mapped[bool] = mapped_column(default=True, server_default=false())
    untrusted_web_search: Mapped[bool] = mapped_column(default=True, server_default=false())
    agents_connect: Mapped[bool] = mapped_column(default=True, server_default=true())
    agent_clients: Mapped[list[str]] = mapped_column(default=list, server_default="[]")
    """The only clients that may connect by URL. Empty for any."""
    timezone: Mapped[str] = mapped_column(default="UTC", server_default="UTC")
    chat_retention_days: Mapped[int | None]
    ledger_retention_days: Mapped[int | None]


def preferences_of(session: Session, owner: str) -> Preferences:
    """The owner's row, or the defaults as a row that is not in the session."""
    saved = session.get(Preferences, owner)
    return saved or Preferences(
        owner=owner, revision=0, timezone="UTC", agent_clients=[], **SWITCHES
    )

"""The history of who changed what in the catalog."""

from datetime import datetime
from typing import Any

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.models.base import Base, Serial, utc_now


class Change(Base):
    """An owner's writers take turns, so its ids rise in the order of their commits."""

    __tablename__ = "envoy_change"
    __table_args__ = (Index(None, "owner", "id"), {"sqlite_autoincrement": True})

    id: Mapped[Serial]
    owner: Mapped[str | None]
    """None for an operator's change to the installation."""
    at: Mapped[datetime] = mapped_column(default=utc_now)
    actor_id: Mapped[str | None]
    actor_name: Mapped[str]
    kind: Mapped[str]
    """`prompt`, `toolset`, `rule` or `assistant`; for the installation, `plugin` or `clash`."""
    name: Mapped[str]
    action: Mapped[str]
    """A verb in the past tense, such as `created`."""
    version: Mapped[int | None]
    """For a prompt, its newest version after the change."""
    before: Mapped[dict[str, Any] | None]
    after: Mapped[dict[str, Any] | None]

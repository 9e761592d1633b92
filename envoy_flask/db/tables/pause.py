"""The emergency stop. While its row exists, no write and no send starts."""

from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, or_
from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base, new_id

PAUSED = "Writes and sends are paused."


class Pause(Base):
    __tablename__ = "envoy_pause"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    owner: Mapped[str | None]
    """None for the operator's, which covers every owner."""
    at: Mapped[datetime]
    actor_id: Mapped[str | None]
    actor_name: Mapped[str]
    reason: Mapped[str]

    @classmethod
    def covers(cls, owner: Any) -> ColumnElement[bool]:
        return or_(cls.owner.is_(None), cls.owner == owner)

    def explained(self, *, to_visitor: bool = False) -> str:
        """Without the name, since this is copied to chats where `forget` would not find it."""
        return f"{PAUSED} Reason: {self.reason}" if self.reason and not to_visitor else PAUSED

"""How to take a call back. The row outlives the call's own, and so its chat."""

from datetime import datetime
from typing import Any

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base, flag, typed, where
from envoy_flask.db.tables.call_values import Trust, UndoState


class Undo(Base):
    __tablename__ = "envoy_undo"
    __table_args__ = (
        Index(None, "owner", "created_at"),
        Index(None, "call_id", **where("is_news")),
    )

    call_id: Mapped[str] = mapped_column(primary_key=True)
    """The call to take back. `user_id`, `toolset` and `assistant` are its own."""
    owner: Mapped[str]
    user_id: Mapped[str | None]
    toolset: Mapped[str]
    assistant: Mapped[str | None]
    created_at: Mapped[datetime]

    tool: Mapped[str]
    plugin: Mapped[str]
    arguments: Mapped[dict[str, Any] | None]
    """They may hold secrets, so no page shows them. None once they can no longer be used."""
    trust: Mapped[Trust] = typed(Trust)

    state: Mapped[UndoState] = typed(UndoState)
    is_news: Mapped[bool] = flag()
    """`state` has changed, and the call's own row has yet to say so."""

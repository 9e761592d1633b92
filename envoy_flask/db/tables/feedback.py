"""Ratings of replies. Each holds its own masked copy of the chat, up to the rated turn."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base, Typed, WideInteger, new_id


@dataclass(frozen=True)
class SharedCall:
    id: str
    """As the ledger knows it."""
    tool: str
    arguments: dict[str, Any]
    status: str
    result: Any = None
    """None for a declined call: its result quotes the approver, who may be forgotten."""
    is_edited: bool = False


@dataclass(frozen=True)
class SharedMessage:
    turn: int
    role: str
    text: str = ""
    context: str = ""
    files: tuple[str, ...] = ()
    """Only their names."""
    calls: tuple[SharedCall, ...] = ()
    error: str | None = None
    copied_from: str | None = None


@dataclass(frozen=True)
class Excerpt:
    messages: tuple[SharedMessage, ...] = ()
    instructions: str = ""


class Feedback(Base):
    __tablename__ = "envoy_feedback"
    __table_args__ = (
        UniqueConstraint("chat_id", "reply_id"),
        Index(None, "owner", "at", "id"),
    )

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    owner: Mapped[str]
    chat_id: Mapped[str] = mapped_column(ForeignKey("envoy_chat.id"))
    turn: Mapped[int]
    reply_id: Mapped[int] = mapped_column(WideInteger)
    """The id of the reply's first step. Answer again deletes that, and leaves the rating."""
    user_id: Mapped[str | None]
    """None for a visitor."""
    user_name: Mapped[str]
    at: Mapped[datetime]
    rating: Mapped[str]
    """`up` or `down`."""
    note: Mapped[str]

    assistant: Mapped[str | None]
    model: Mapped[str]
    toolset: Mapped[str | None]
    prompt_version_ids: Mapped[list[int]]
    rated: Mapped[Excerpt] = mapped_column(Typed(Excerpt))
    """The rated turn."""
    earlier: Mapped[Excerpt] = mapped_column(Typed(Excerpt))
    """The turns before it, and the chat's own instructions. Lists do not load it."""

    @property
    def messages(self) -> tuple[SharedMessage, ...]:
        return self.earlier.messages + self.rated.messages

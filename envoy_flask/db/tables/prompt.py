"""Saved prompts and their versions. Neither is ever deleted, since chats pin versions."""

from datetime import datetime

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base, Serial, utc_now


class Prompt(Base):
    __tablename__ = "envoy_prompt"
    __table_args__ = (UniqueConstraint("owner", "name"),)

    id: Mapped[Serial]
    owner: Mapped[str]
    name: Mapped[str]
    description: Mapped[str] = mapped_column(default="")
    archived: Mapped[bool] = mapped_column(default=False)
    version: Mapped[int] = mapped_column(default=0)
    """The number of its newest version."""


class PromptVersion(Base):
    __tablename__ = "envoy_prompt_version"
    __table_args__ = (UniqueConstraint("prompt_id", "number"),)

    id: Mapped[Serial]
    prompt_id: Mapped[int] = mapped_column(ForeignKey("envoy_prompt.id"))
    number: Mapped[int]
    body: Mapped[str]
    author_id: Mapped[str | None]
    author_name: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=utc_now)


IS_NEWEST = (PromptVersion.prompt_id == Prompt.id) & (PromptVersion.number == Prompt.version)
"""Joins a prompt to its newest version."""

"""Assistants: a model, prompts and a toolset under one name."""

import secrets

from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base, WideInteger


class Assistant(Base):
    __tablename__ = "envoy_assistant"

    owner: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    description: Mapped[str] = mapped_column(default="")
    model: Mapped[str | None]
    """None follows the default model."""
    prompts: Mapped[list[str]] = mapped_column(default=list)
    toolset: Mapped[str | None]
    openers: Mapped[list[str]] = mapped_column(default=list)
    roles: Mapped[list[str]] = mapped_column(default=list)
    max_steps: Mapped[int | None]
    temperature: Mapped[float | None]
    reasoning_effort: Mapped[str | None]
    tool_choice: Mapped[str | None]
    """These four override the installation's step limit and the model's options."""

    public: Mapped[bool] = mapped_column(default=False)
    public_id: Mapped[str] = mapped_column(unique=True, default=lambda: secrets.token_urlsafe(16))
    """Its id in public URLs, which must not reveal the owner or other assistants' keys."""
    daily_tokens: Mapped[int | None] = mapped_column(WideInteger)
    """What its visitors together may use in a day. None is no cap."""

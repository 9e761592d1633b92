"""Webhooks, and the outbox of deliveries to them."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base, Serial, flag, new_id, utc_now, where

CHANNEL = "channel"
"""The topic of a chat channel. Its address is the secret, and `url` has that with parts hidden."""


class Webhook(Base):
    __tablename__ = "envoy_webhook"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    owner: Mapped[str | None]
    """None for every owner."""
    url: Mapped[str]
    topic: Mapped[str]
    """`approvals`, `calls`, or `CHANNEL`."""
    role: Mapped[str | None]
    """If set, the channel gets only the calls that wait for this role."""
    sealed_secret: Mapped[str]
    is_gone: Mapped[bool] = flag()
    """Its receiver answered 410, so it gets nothing until an operator tries it again."""
    created_at: Mapped[datetime] = mapped_column(default=utc_now)


class Delivery(Base):
    __tablename__ = "envoy_delivery"
    __table_args__ = (
        Index(None, "webhook_id", "id"),
        Index(None, "webhook_id", "due_at"),
        Index(None, "due_at", **where("due_at IS NOT NULL")),
    )

    id: Mapped[Serial]
    webhook_id: Mapped[str | None] = mapped_column(
        ForeignKey("envoy_webhook.id", ondelete="CASCADE")
    )
    recipient: Mapped[str | None]
    """For an email, which has no webhook: the user's id."""
    message_id: Mapped[str] = mapped_column(default=new_id)
    """The same on every attempt, so that a receiver can drop a repeat."""
    type: Mapped[str]
    payload: Mapped[dict[str, Any] | None]
    """Dropped once it is delivered."""
    status: Mapped[str] = mapped_column(default="waiting")
    """`waiting`, `delivered` or `failed`."""
    attempts: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[datetime | None]
    """When to try next, while it waits. An attempt moves this on before it starts."""
    problem: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(index=True)


class Muted(Base):
    """A person who has turned their email off."""

    __tablename__ = "envoy_muted"

    user_id: Mapped[str] = mapped_column(primary_key=True)

"""Webhooks, and the outbox of what each has yet to be told."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base, Serial, new_id, utc_now


class Webhook(Base):
    __tablename__ = "envoy_webhook"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    owner: Mapped[str | None]
    """None for every owner."""
    url: Mapped[str]
    topic: Mapped[str]
    """`approvals` or `calls`."""
    sealed_secret: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=utc_now)


class Delivery(Base):
    __tablename__ = "envoy_delivery"
    __table_args__ = (Index(None, "webhook_id", "id"), Index(None, "webhook_id", "due_at"))

    id: Mapped[Serial]
    webhook_id: Mapped[str] = mapped_column(ForeignKey("envoy_webhook.id", ondelete="CASCADE"))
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

"""What models were used and what that cost, by day. Rows outlive chats, so caps do too."""

import hashlib
from datetime import date

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base, WideInteger

VISITORS = "visitors"
"""The spender that all of an owner's visitors share."""


def spender_of(person_id: str) -> str:
    """A person's pseudonym in usage rows, so that caps still count after they are forgotten."""
    return hashlib.sha256(f"envoy:{person_id}".encode(errors="replace")).hexdigest()[:32]


class DailyUsage(Base):
    __tablename__ = "envoy_usage"
    __table_args__ = (Index(None, "spender", "owner", "day"),)

    owner: Mapped[str] = mapped_column(primary_key=True)
    day: Mapped[date] = mapped_column(primary_key=True)
    """In UTC."""
    spender: Mapped[str] = mapped_column(primary_key=True)
    assistant: Mapped[str] = mapped_column(primary_key=True)
    """The public assistant that visitors used; empty for a user."""
    model: Mapped[str] = mapped_column(primary_key=True)
    user_name: Mapped[str]
    forgotten: Mapped[bool] = mapped_column(default=False, index=True)
    """`spender` is to be replaced once no cap counts this day."""

    input_tokens: Mapped[int] = mapped_column(WideInteger)
    output_tokens: Mapped[int] = mapped_column(WideInteger)
    cached_tokens: Mapped[int] = mapped_column(WideInteger)
    estimated_tokens: Mapped[int] = mapped_column(WideInteger)
    """Those that the provider did not report."""
    unpriced_tokens: Mapped[int] = mapped_column(WideInteger)
    """Those that `cost` leaves out, because their price was unknown."""
    cost: Mapped[float]
    """US dollars."""


class Price(Base):
    """An operator's price for a model, in US dollars per million tokens."""

    __tablename__ = "envoy_price"

    model: Mapped[str] = mapped_column(primary_key=True)
    input: Mapped[float]
    output: Mapped[float]
    cache_read: Mapped[float | None]
    cache_write: Mapped[float | None]
    """Where either is None, those tokens cost as much as other input."""


class ProviderTally(Base):
    """How requests to a model have ended, and how long they took, for the metrics."""

    __tablename__ = "envoy_provider_tally"

    model: Mapped[str] = mapped_column(primary_key=True)
    outcome: Mapped[str] = mapped_column(primary_key=True)
    """`ok`, `stopped`, or the kind of failure."""
    bucket: Mapped[int] = mapped_column(primary_key=True)
    """The time to the first event, as an index into `tally.BUCKETS`."""
    requests: Mapped[int] = mapped_column(WideInteger)
    first_event_seconds: Mapped[float]
    seconds: Mapped[float]

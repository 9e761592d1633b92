"""The totals that rules bound. Amounts are decimals kept as text, which SQLite would round.

These rows name no person and no value, so retention and forgetting leave them alone.
"""

from datetime import datetime

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base, flag


class Total(Base):
    """The sum of its shares, kept so that reading it costs the same however many there are."""

    __tablename__ = "envoy_total"

    id: Mapped[str] = mapped_column(primary_key=True)
    """A digest of the owner, the series, whose total it is, and the start of its period."""
    amount: Mapped[str]
    ends_at: Mapped[datetime] = mapped_column(index=True)
    """A time by which all of its shares have stopped counting."""


class TotalShare(Base):
    __tablename__ = "envoy_total_share"
    __table_args__ = (Index(None, "total_id", "at"),)

    call_id: Mapped[str] = mapped_column(primary_key=True)
    total_id: Mapped[str] = mapped_column(primary_key=True)
    amount: Mapped[str]
    at: Mapped[datetime]
    outlasts_failure: Mapped[bool] = flag()

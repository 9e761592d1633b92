"""Caps on spending, and hourly limits on tools."""

from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base, WideInteger

WHOLE_OWNER = "owner"
EACH_USER = "each"


class Budget(Base):
    __tablename__ = "envoy_budget"

    owner: Mapped[str] = mapped_column(primary_key=True)
    subject: Mapped[str] = mapped_column(primary_key=True)
    """`WHOLE_OWNER`, `EACH_USER`, or a spender, whose caps replace those of `EACH_USER`."""
    user_name: Mapped[str | None]
    daily_usd: Mapped[float | None]
    monthly_usd: Mapped[float | None]
    daily_tokens: Mapped[int | None] = mapped_column(WideInteger)
    monthly_tokens: Mapped[int | None] = mapped_column(WideInteger)


class ToolLimit(Base):
    __tablename__ = "envoy_tool_limit"

    owner: Mapped[str] = mapped_column(primary_key=True)
    tool: Mapped[str] = mapped_column(primary_key=True)
    calls_per_hour: Mapped[int]

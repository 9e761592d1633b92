"""Replays of cases. Each attempt is a job, so a restart repeats only those that were under way."""

from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, ForeignKey, delete, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from envoy_flask.db.tables.base import Base, ExactJson, Leased, new_id, utc_now


class Replay(Base):
    __tablename__ = "envoy_replay"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    owner: Mapped[str]
    user_id: Mapped[str]
    """Who started it, and whose caps it counts against."""
    user_name: Mapped[str]
    plan: Mapped[dict[str, Any]] = mapped_column(ExactJson)
    """The cases and versions as they were at the start, so that later saves change nothing."""
    created_at: Mapped[datetime] = mapped_column(default=utc_now)


class Attempt(Leased, Base):
    """One case, played once on one version."""

    __tablename__ = "envoy_replay_attempt"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    replay_id: Mapped[str] = mapped_column(ForeignKey(Replay.id), index=True)
    position: Mapped[int]
    case_key: Mapped[str]
    side: Mapped[str]
    """`saved` or `draft`."""
    model: Mapped[str]
    status: Mapped[str] = mapped_column(default="queued", index=True)
    """`queued`, `running` or `done`."""
    result: Mapped[dict[str, Any] | None]
    input_estimate: Mapped[int] = mapped_column(default=0)
    """Of the request that is under way, which is spent though not yet charged."""
    tokens: Mapped[int] = mapped_column(default=0)
    cost: Mapped[float | None] = mapped_column(default=0.0)
    """US dollars. None if the price is unknown."""


def erase_replays(session: Session, which: ColumnElement[bool]) -> None:
    session.execute(delete(Attempt).where(Attempt.replay_id.in_(select(Replay.id).where(which))))
    session.execute(delete(Replay).where(which))

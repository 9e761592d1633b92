"""Occasional work that one process does for all."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base


class PeriodicTask(Base):
    __tablename__ = "envoy_chore"

    name: Mapped[str] = mapped_column(primary_key=True)
    due_at: Mapped[datetime]

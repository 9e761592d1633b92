"""Occasional work that one process does for all."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.models.base import Base


class Chore(Base):
    __tablename__ = "envoy_chore"

    name: Mapped[str] = mapped_column(primary_key=True)
    due_at: Mapped[datetime]

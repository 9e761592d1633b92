"""When each periodic task is due. Only one process runs it each time."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base


class PeriodicTask(Base):
    __tablename__ = "envoy_chore"

    name: Mapped[str] = mapped_column(primary_key=True)
    due_at: Mapped[datetime]

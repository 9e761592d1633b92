"""Automations: an assistant, a message and a trigger. Each run is a chat."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base

MOST_FAILURES = 3


class Automation(Base):
    __tablename__ = "envoy_automation"

    owner: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    assistant: Mapped[str]
    message: Mapped[str]
    schedule: Mapped[str | None]
    timezone: Mapped[str]
    share: Mapped[list[str]]
    paused: Mapped[bool]

    user_id: Mapped[str | None]
    """The admin who last saved it, and as whom it runs."""
    user_name: Mapped[str | None]
    next_at: Mapped[datetime | None] = mapped_column(index=True)
    failures: Mapped[int] = mapped_column(default=0)
    """Runs that have failed in a row."""
    paused_reason: Mapped[str | None]
    """Set when Envoy, not an admin, paused it."""

    def pause(self, reason: str | None) -> None:
        self.paused, self.paused_reason, self.next_at = True, reason, None

    def count_run(self, error: str | None) -> None:
        self.failures = self.failures + 1 if error else 0
        if self.failures >= MOST_FAILURES and not self.paused:
            self.pause(f"{self.failures} runs failed in a row. The last said: {error}")

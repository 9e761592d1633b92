"""Automations: an assistant, a message and a trigger. Each run has a record, and mostly a chat."""

from datetime import datetime

from sqlalchemy.orm import Mapped, Session, mapped_column

from envoy_flask.db.tables.base import Base, flag, utc_now
from envoy_flask.db.tables.change import Change, append_change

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
    is_pause_untold: Mapped[bool] = flag()
    """Envoy paused it, and the messages that say so are not yet in the outbox."""

    def pause(self, session: Session, reason: str) -> None:
        """Envoy's own pause. Hold the owner's history before this row's lock, as a save does."""
        if not self.paused:
            names = ("assistant", "message", "schedule", "timezone", "share", "paused")
            before = {name: getattr(self, name) for name in names}
            change = Change(
                owner=self.owner,
                actor_name="Envoy",
                kind="automation",
                name=self.key,
                action="paused",
                before=before,
                after=before | {"paused": True},
            )
            append_change(session, change)
            self.is_pause_untold = True
        self.paused, self.paused_reason, self.next_at = True, reason, None


class Run(Base):
    """What the page, the API and the pause know of a run. It is deleted with its automation."""

    __tablename__ = "envoy_run"

    owner: Mapped[str] = mapped_column(primary_key=True)
    automation: Mapped[str] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    chat_id: Mapped[str | None] = mapped_column(index=True)
    """None if it could not start. The chat may since have been deleted."""
    trigger: Mapped[str]
    started_at: Mapped[datetime] = mapped_column(default=utc_now)
    outcome: Mapped[str | None]
    """`finished`, `failed`, `declined` or `stopped`, once its first turn has ended."""
    error: Mapped[str | None]

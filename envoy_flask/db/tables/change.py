"""The history of who changed what: the catalog, settings, caps, limits, users and plugins."""

from datetime import datetime
from typing import Any

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, Session, mapped_column

from envoy_flask.db.store import advisory_lock
from envoy_flask.db.tables.base import Base, ExactJson, Serial, utc_now
from envoy_flask.person import Person


class Change(Base):
    """An owner's writers take turns, so its ids rise in the order of their commits."""

    __tablename__ = "envoy_change"
    __table_args__ = (Index(None, "owner", "id"), {"sqlite_autoincrement": True})

    id: Mapped[Serial]
    owner: Mapped[str | None]
    """None for an operator's change to the installation."""
    at: Mapped[datetime] = mapped_column(default=utc_now)
    actor_id: Mapped[str | None]
    actor_name: Mapped[str]
    kind: Mapped[str]
    """A kind of definition, such as `prompt`, or `settings`, `caps`, `limit` or `user`; for the
    installation, `plugin`, `clash`, `provider`, `model`, `price`, `webhook` or `caps`."""
    name: Mapped[str]
    action: Mapped[str]
    """A verb in the past tense, such as `created`."""
    version: Mapped[int | None]
    """For a prompt, its newest version after the change."""
    before: Mapped[dict[str, Any] | None] = mapped_column(ExactJson)
    after: Mapped[dict[str, Any] | None] = mapped_column(ExactJson)


def hold_history(session: Session, owner: str | None) -> None:
    """Keep the owner's other writers waiting until this transaction ends."""
    advisory_lock(session, f"history:{owner}")


def record_change(
    session: Session,
    owner: str | None,
    actor: Person | None,
    kind: str,
    name: str,
    before: dict[str, Any] | None,
    after: dict[str, Any] | None,
    action: str = "changed",
) -> None:
    """Unless nothing differs. With no actor, it was someone at the server."""
    if before == after:
        return
    change = Change(
        owner=owner,
        actor_id=actor.id if actor else None,
        actor_name=actor.name if actor else "An operator",
        kind=kind,
        name=name,
        action=action,
        before=before,
        after=after,
    )
    append_change(session, change)


def append_change(session: Session, change: Change) -> None:
    """The only writer of the history. `session` is the transaction that makes the change."""
    hold_history(session, change.owner)
    session.add(change)

"""A small row for each call that waits for an approval, so that an inbox reads no arguments.

The rows are written in the flush that changes their call, so they are never behind it.
"""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any, ClassVar

from sqlalchemy import Connection, Executable, ForeignKey, Index, delete, event, insert, select
from sqlalchemy.orm import Mapped, Session, attributes, mapped_column

from envoy_flask.db.states import CallState
from envoy_flask.db.tables.base import Base
from envoy_flask.db.tables.call import Call
from envoy_flask.tools.figures import figures_of

_ASKING = (CallState.CONFIRMATION, CallState.APPROVAL)
_EXCERPT_CHARS = 500
_MOST_FIGURES = 100


class Waiting(Base):
    __tablename__ = "envoy_waiting"
    __table_args__ = (Index(None, "owner", "user_id"),)
    status: ClassVar[str] = "pending"

    id: Mapped[str] = mapped_column(ForeignKey("envoy_call.id"), primary_key=True)
    owner: Mapped[str]
    user_id: Mapped[str | None]
    user_name: Mapped[str]
    triggered_by: Mapped[str | None]
    tool: Mapped[str]
    created_at: Mapped[datetime]
    position: Mapped[int]
    arguments_revision: Mapped[int]
    awaits_role: Mapped[bool]
    two_people: Mapped[bool]
    is_warned: Mapped[bool]
    """Whether its card warns about outsiders' text."""
    cannot_run: Mapped[bool]
    """Whether its tool refused it when its preview was last made."""
    size: Mapped[int]
    """Of its arguments, facts and preview, in characters."""
    summary: Mapped[str | None]
    excerpt: Mapped[str]
    """How its arguments begin."""
    figures: Mapped[dict[str, Any] | None]
    """As `figures_of` gives them. None where there are too many to list."""


class WaitingRole(Base):
    """A role whose turn it is."""

    __tablename__ = "envoy_waiting_role"
    __table_args__ = (Index(None, "owner", "role"),)

    call_id: Mapped[str] = mapped_column(ForeignKey("envoy_call.id"), primary_key=True)
    role: Mapped[str] = mapped_column(primary_key=True)
    owner: Mapped[str]


def unlisting(call_ids: Any) -> Iterator[Executable]:
    yield delete(WaitingRole).where(WaitingRole.call_id.in_(call_ids))
    yield delete(Waiting).where(Waiting.id.in_(call_ids))


def list_missing(connection: Connection) -> None:
    """For the calls that were waiting before the database was upgraded."""
    missing = select(Call.id).where(Call.state.in_(_ASKING), Call.id.not_in(select(Waiting.id)))
    with Session(connection) as session:
        for call_id in connection.scalars(missing).all():
            _list(None, connection, session.get_one(Call, call_id))


@event.listens_for(Call, "after_update")
def _relist(mapper: object, connection: Connection, call: Call) -> None:
    states = attributes.get_history(call, "state")
    if any(state in _ASKING for state in states.non_added()):
        for statement in unlisting([call.id]):
            connection.execute(statement)
    _list(mapper, connection, call)


@event.listens_for(Call, "after_insert")
def _list(_: object, connection: Connection, call: Call) -> None:
    if call.state not in _ASKING:
        return
    arguments = json.dumps(call.shown_arguments, ensure_ascii=False)
    figures = figures_of({"args": call.shown_arguments, "facts": call.grounds.facts})
    copied = ("id", "owner", "user_id", "user_name", "tool", "created_at", "position")
    row = {name: getattr(call, name) for name in (*copied, "arguments_revision", "awaits_role")}
    row |= {
        "triggered_by": call.origin.triggered_by,
        "two_people": call.consent.two_people,
        "is_warned": call.consent.has("untrusted") or "untrusted" in call.trust.origins.values(),
        "cannot_run": bool(call.consent.refusal),
        "size": len(arguments) + len(repr((call.grounds, call.consent, call.summary))),
        "summary": call.summary and call.summary[:_EXCERPT_CHARS],
        "excerpt": arguments[:_EXCERPT_CHARS],
        "figures": figures if len(figures) <= _MOST_FIGURES else None,
    }
    connection.execute(insert(Waiting), row)
    if call.awaits_role and (roles := call.awaited):
        turns = [{"call_id": call.id, "role": role, "owner": call.owner} for role in roles]
        connection.execute(insert(WaitingRole), turns)

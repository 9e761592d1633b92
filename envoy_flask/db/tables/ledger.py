"""The ledger: a row for everything that happens to a call. Rows outlive their chats."""

from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Index, case, func, select
from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base, Serial, Typed, WideInteger, flag, where
from envoy_flask.tools.gate_values import Grounds, Request

IS_CORRECTION = (
    "event = 'edited' OR (event = 'settled' AND status = 'declined' "
    "AND actor_name IS NOT NULL AND rule IS NULL)"
)
"""A person edited or declined the call. A stop, a withdrawal or an expiry names its `rule`.
It is text, since SQLite uses a partial index only for a query that repeats its condition."""


class LedgerEntry(Base):
    __tablename__ = "envoy_ledger"
    __table_args__ = (
        Index(None, "owner", "at"),
        Index(None, "owner", "tool", "at"),
        Index(None, "owner", "user_id", "at"),
        Index(None, "owner", "status", "at"),
        Index(None, "owner", "actor_id", "at", **where("actor_id IS NOT NULL")),
        Index(None, "undoes", **where("undoes IS NOT NULL")),
        Index("ix_envoy_ledger_corrections", "owner", "at", "id", **where(IS_CORRECTION)),
        # These two hold all that the overview reads, so that it never visits the rows.
        Index("ix_envoy_ledger_outcomes", "owner", "final", "at", "tool", "status"),
        Index(
            "ix_envoy_ledger_waits",
            *("owner", "at", "tool", "waited_seconds"),
            **where("waited_seconds IS NOT NULL"),
        ),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[Serial]
    at: Mapped[datetime]
    owner: Mapped[str]
    chat_id: Mapped[str] = mapped_column(index=True)
    call_id: Mapped[str] = mapped_column(index=True)
    user_id: Mapped[str | None]
    """The requester; None for a visitor."""
    user_name: Mapped[str]
    tool: Mapped[str]
    arguments: Mapped[dict[str, Any]]
    """As they stood after this event, with secrets masked. Read them as `ARGUMENTS`."""
    repeats_arguments: Mapped[bool] = flag()
    """They are long and have not changed, so only an earlier entry of the call holds them."""

    event: Mapped[str]
    """`requested`, `edited`, `approved`, `asked_again`, `started`, `requeued`, `settled`,
    `late_result`, `resolved` or `noted`. Each call has exactly one row whose `final` is true."""
    status: Mapped[str]
    """The call's, after this event."""
    final: Mapped[bool] = mapped_column(default=False)
    actor_id: Mapped[str | None]
    """The person who did it; None for the model or Envoy."""
    actor_name: Mapped[str | None]
    role: Mapped[str | None]
    """The roles that the actor decided for, or that are waited for."""
    rule: Mapped[str | None]
    """What decided, such as `permit`, `consent` or `admin_rule`."""
    reason: Mapped[str | None]
    waited_seconds: Mapped[float | None]
    """On the row that ends a wait for approval: how long it was."""
    preview: Mapped[list[dict[str, Any]] | None]
    """On a row that asks or decides: the preview as it was shown."""
    grant_id: Mapped[str | None]
    voids: Mapped[bool] = flag()
    """The call asks again, and the approvals before this row no longer hold."""
    mark: Mapped[str | None]
    sources: Mapped[dict[str, Any] | None]
    """Under a mark: where each argument came from, without passages."""
    via: Mapped[str | None]
    undoes: Mapped[str | None]
    """The call that this one takes back."""
    request: Mapped[Request | None] = mapped_column(Typed(Request))
    """On a row with a verdict: what the gate was asked, without what other columns have."""
    grounds: Mapped[Grounds | None] = mapped_column(Typed(Grounds))
    """On a row with a verdict: the facts, the admins' rules that matched, and the totals."""
    assistant: Mapped[str | None]
    prompt_version_ids: Mapped[list[int] | None]
    """On a row that edits or declines: those of its chat, like `assistant`."""
    proof: Mapped[str | None]
    """A signature made as the row is inserted. Only a row that has one is sealed."""


def _arguments() -> ColumnElement[dict[str, Any]]:
    entry, other = LedgerEntry.__table__.c, LedgerEntry.__table__.alias().c
    holders = select(other.arguments).where(
        other.call_id == entry.call_id, other.id < entry.id, ~other.repeats_arguments
    )
    latest = holders.order_by(other.id.desc()).limit(1).scalar_subquery()
    # Someone may have deleted that entry by hand, which is for the seal to report.
    earlier = func.coalesce(latest, entry.arguments)
    return case((entry.repeats_arguments, earlier), else_=entry.arguments).label("arguments")


ARGUMENTS = _arguments()
"""An entry's arguments, whichever entry of its call holds them."""
WHOLE_ENTRIES = select(
    *(ARGUMENTS if each.name == "arguments" else each for each in LedgerEntry.__table__.c)
)
_TYPES: dict[str, Any] = {column.name: column.type for column in LedgerEntry.__table__.c}


def decoded(column: str, text: str | None) -> Any:
    """The value of a JSON column that was selected as text."""
    return None if text is None else _TYPES[column].process_result_value(text, None)


class RuleMatch(Base):
    """An index of the ledger: a row for each call and each admin's rule that it has met."""

    __tablename__ = "envoy_rule_match"
    __table_args__ = (Index(None, "owner", "key", "at"),)

    call_id: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    owner: Mapped[str]
    at: Mapped[datetime]
    """When the call was made."""
    effect: Mapped[str]
    """`denied`, `asked` or `watched`."""


class LedgerValue(Base):
    """An index of the ledger: a row for each call and each value in its arguments or facts."""

    __tablename__ = "envoy_ledger_value"
    __table_args__ = (Index(None, "digest", "call_id"), {"sqlite_with_rowid": False})

    call_id: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[int] = mapped_column(WideInteger, primary_key=True, autoincrement=False)
    """Of the owner and the value."""

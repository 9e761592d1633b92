"""Reading calls back from the ledger as the gate saw them, to put them to other rules."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import case, exists, select
from sqlalchemy.orm import Session, aliased

from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.tools.gate_values import Declared, Request
from envoy_flask.tools.rules import Rule

_BATCH = 1000
PARTS = (
    *(LedgerEntry.call_id, LedgerEntry.at, LedgerEntry.tool, LedgerEntry.user_id),
    *(LedgerEntry.chat_id, LedgerEntry.mark, LedgerEntry.arguments, LedgerEntry.grounds),
)
"""What `request_in` needs of an entry, besides a stored request."""


@dataclass(frozen=True)
class PastCall:
    id: str
    at: datetime
    request: Request


def request_in(entry: Any, stored: Request | None) -> Request:
    """`stored` is None for a call from before requests were kept, or of a forgotten person."""
    return replace(
        stored or Request(Declared(entry.tool), mark=entry.mark),
        user_id=entry.user_id,
        # The ledger does not say which visitor it was, so each chat counts as another.
        visitor_id=None if entry.user_id else entry.chat_id,
        arguments=entry.arguments,
        facts=entry.grounds and entry.grounds.facts,
    )


def started(session: Session, owner: str, rule: Rule, since: datetime) -> Iterator[PastCall]:
    """The calls of the rule's tools that count in totals, with the values that they ran on."""
    other = aliased(LedgerEntry)
    of_call = other.call_id == LedgerEntry.call_id
    request = select(other.request).where(of_call, other.request.is_not(None))
    counted = ["running", "ok", "unknown", *["failed", "denied"] * rule.is_hourly_limit]
    released = exists().where(of_call, other.id > LedgerEntry.id, other.status.not_in(counted))
    starts = select(*PARTS, request.order_by(other.id.desc()).limit(1).label("request")).where(
        LedgerEntry.owner == owner,
        LedgerEntry.tool.in_(rule.tools),
        LedgerEntry.at >= since,
        LedgerEntry.event == "started",
        ~released,
    )
    for entry in session.execute(starts.execution_options(yield_per=_BATCH)):
        yield PastCall(entry.call_id, entry.at, request_in(entry, entry.request))


def entries(session: Session, owner: str, tools: Collection[str], since: datetime) -> Iterator[Any]:
    """Everything that happened to the tools' calls, oldest first. `is_first` marks a new call."""
    entry, other = LedgerEntry, aliased(LedgerEntry)
    has_earlier = exists().where(other.call_id == entry.call_id, other.id < entry.id)
    # A call that is denied at once has only its `settled` entry.
    is_first = case((entry.final, ~has_earlier), else_=entry.event == "requested")
    found = select(
        *PARTS,
        *(entry.request, entry.event, entry.status, entry.final, entry.rule, entry.role),
        *(entry.actor_id, entry.user_name, is_first.label("is_first")),
    ).where(entry.owner == owner, entry.tool.in_(tools), entry.at >= since)
    in_order = found.order_by(entry.at, entry.id).execution_options(yield_per=_BATCH)
    yield from session.connection().execute(in_order)

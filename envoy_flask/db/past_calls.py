"""Reading calls back from the ledger as the gate saw them, to put them to other rules."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Text, case, exists, select, type_coerce
from sqlalchemy.orm import Session, aliased

from envoy_flask.db.tables.ledger import ARGUMENTS, LedgerEntry, decoded
from envoy_flask.tools.fields import Kinds
from envoy_flask.tools.gate_values import Declared, Grounds, Request
from envoy_flask.tools.rules import Rule

_BATCH = 1000
PARTS = (
    *(LedgerEntry.call_id, LedgerEntry.at, LedgerEntry.tool, LedgerEntry.user_id),
    *(LedgerEntry.chat_id, LedgerEntry.mark, ARGUMENTS, LedgerEntry.grounds),
)
"""What `request_in` needs of an entry, besides a stored request."""


@dataclass(frozen=True)
class PastCall:
    id: str
    at: datetime
    request: Request


def request_in(entry: Any, stored: Request | None, kinds: Kinds | None = None) -> Request:
    """`stored` is None for a call from before requests were kept, or of a forgotten person."""
    # Not `replace`, which is slow for so many fields, and a trial reads every call.
    request = Request.__new__(Request)
    vars(request).update(
        vars(stored or Request(Declared(entry.tool), mark=entry.mark)),
        kinds=kinds,
        user_id=entry.user_id,
        # The ledger does not say which visitor it was, so each chat counts as another.
        visitor_id=None if entry.user_id else entry.chat_id,
        arguments=entry.arguments,
        facts=entry.grounds and entry.grounds.facts,
    )
    return request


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


class PastEntry(NamedTuple):
    """Its JSON is left as text: most is the same as in the entry before, and need not be read."""

    call_id: str
    at: datetime
    tool: str
    user_id: str | None
    user_name: str
    chat_id: str
    mark: str | None
    event: str
    status: str
    final: bool
    rule: str | None
    role: str | None
    actor_id: str | None
    arguments: str
    grounds: str | None
    request: str | None
    is_first: bool

    def read(self, kinds: Kinds | None) -> tuple[Request, Grounds | None]:
        grounds = decoded("grounds", self.grounds)
        whole = self._replace(arguments=decoded("arguments", self.arguments), grounds=grounds)
        return request_in(whole, decoded("request", self.request), kinds), grounds


def entries(
    session: Session, owner: str, tools: Collection[str], since: datetime
) -> Iterator[PastEntry]:
    """Everything that happened to the tools' calls, oldest first."""
    entry, other = LedgerEntry, aliased(LedgerEntry)
    has_earlier = exists().where(other.call_id == entry.call_id, other.id < entry.id)
    # A call that is denied at once has only its `settled` entry.
    is_first = case((entry.final, ~has_earlier), else_=entry.event == "requested")
    plain = (
        getattr(entry, name) for name in PastEntry._fields[: PastEntry._fields.index("arguments")]
    )
    texts = (type_coerce(each, Text) for each in (ARGUMENTS, entry.grounds, entry.request))
    found = select(*plain, *texts, is_first).where(
        entry.owner == owner, entry.tool.in_(tools), entry.at >= since
    )
    in_order = found.order_by(entry.at, entry.id).execution_options(yield_per=_BATCH)
    return map(PastEntry._make, session.connection().execute(in_order))

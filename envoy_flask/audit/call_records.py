"""The ledger with one record for each call: who asked, who approved, what ran, and how it ended.

A record stands where its call's latest entry does, so filters and paging use that entry's indexes.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session, aliased

from envoy_flask.audit import ledger
from envoy_flask.audit.entries import ENTRIES, Entry, read_entries
from envoy_flask.audit.ledger import Filter, Status
from envoy_flask.db.tables.ledger import LedgerEntry, RuleMatch
from envoy_flask.tools.gate_values import Grounds


class CallFilter(Filter):
    """`status` is the call's latest, and the days are those of its latest entry."""

    status: Status | Literal["unresolved"] | None = None  # type: ignore[assignment]
    """`unresolved` is `unknown`, with no record of what happened."""


@dataclass(frozen=True)
class CallRecord:
    entries: Sequence[Entry]
    """Oldest first."""

    @property
    def last(self) -> Entry:
        return self.entries[-1]

    @property
    def at(self) -> datetime:
        return self.last.at

    @property
    def id(self) -> int:
        return self.last.id

    @property
    def approvals(self) -> list[Entry]:
        """The approvals that still count. An edit or a changed preview cancels earlier ones."""
        held: list[Entry] = []
        for entry in self.entries:
            if entry.event == "edited" or entry.voids:
                held = []
            if entry.event == "approved":
                held.append(entry)
        return held

    @property
    def ending(self) -> Entry | None:
        return next((entry for entry in self.entries if entry.final), None)

    @property
    def resolution(self) -> Entry | None:
        return next((entry for entry in self.entries if entry.event == "resolved"), None)

    @property
    def notes(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.event == "noted"]

    @property
    def grounds(self) -> Grounds | None:
        return next(filter(None, (each.grounds for each in reversed(self.entries))), None)

    @property
    def preview(self) -> Any:
        return next(filter(None, (each.preview for each in reversed(self.entries))), None)


def records(
    session: Session, owner: str, wanted: CallFilter, *, as_of: str | None = None, **paging: Any
) -> list[CallRecord]:
    """`as_of` leaves out later entries, so that an export misses no call that moves meanwhile."""
    status = "unknown" if wanted.status == "unresolved" else wanted.status
    of_last = wanted.model_copy(update={"actor": None, "status": status})
    other = aliased(LedgerEntry)
    known = [other.at < ledger.moment_of(as_of)] if as_of else []

    def has_entry(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
        return select(other.id).where(other.call_id == LedgerEntry.call_id, *conditions).exists()

    also = [~has_entry(other.id > LedgerEntry.id, *known)]
    if wanted.actor:
        also.append(ledger.decided_by(owner, wanted.actor))
    if wanted.status == "unresolved":
        also.append(~has_entry(other.event == "resolved"))
    latest = ledger.entries(session, owner, of_last, also=also, as_of=as_of, **paging)

    of_them = ENTRIES.where(
        LedgerEntry.call_id.in_([entry.call_id for entry in latest]),
        LedgerEntry.id.not_in([entry.id for entry in latest]),
    )
    by_call = defaultdict(list)
    for entry in read_entries(session, of_them.order_by(LedgerEntry.id)):
        by_call[entry.call_id].append(entry)
    return [
        CallRecord([*(each for each in by_call[last.call_id] if each.id < last.id), last])
        for last in latest
    ]


def attempts_to_undo(session: Session, call_id: str) -> list[LedgerEntry]:
    """The latest entry of each, oldest call first."""
    entries = select(LedgerEntry).filter_by(undoes=call_id).order_by(LedgerEntry.id)
    return list({entry.call_id: entry for entry in session.scalars(entries)}.values())


def rules_met(session: Session, owner: str) -> list[str]:
    keys = select(RuleMatch.key).filter_by(owner=owner).distinct().order_by(RuleMatch.key)
    return list(session.scalars(keys))

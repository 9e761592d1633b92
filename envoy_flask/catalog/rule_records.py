"""How often each rule has matched lately, and what became of its questions."""

from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.orm import Session

from envoy_flask.db.store import database_now
from envoy_flask.db.tables.ledger import LedgerEntry, RuleMatch

DAYS = 30
_ENOUGH_TO_JUDGE = 10
_OF_CALL = LedgerEntry.call_id == RuleMatch.call_id


@dataclass(frozen=True)
class Record:
    matched: int = 0
    denied: int = 0
    watched: int = 0
    asked: int = 0
    approved_unchanged: int = 0
    """Of the calls that it asked about: those that a person approved, and that ran unedited."""

    @property
    def seems_needless(self) -> bool:
        return self.approved_unchanged == self.asked >= _ENOUGH_TO_JUDGE


def records_of(session: Session, owner: str) -> dict[str, Record]:
    """By the rule's key. One that has not matched in the last `DAYS` days is absent."""
    # Nobody is asked about a call that another rule denies.
    waited = exists().where(_OF_CALL, LedgerEntry.status == "pending").correlate(RuleMatch)
    asked = (RuleMatch.effect == "asked") & waited
    approved = _has("approved", LedgerEntry.grant_id.is_(None))
    counts = select(
        RuleMatch.key,
        func.count(),
        func.count().filter(RuleMatch.effect == "denied"),
        func.count().filter(RuleMatch.effect == "watched"),
        func.count().filter(asked),
        func.count().filter(asked, approved, _has("started"), ~_has("edited")),
    ).where(RuleMatch.owner == owner, RuleMatch.at >= database_now(session) - timedelta(DAYS))
    return {key: Record(*rest) for key, *rest in session.execute(counts.group_by(RuleMatch.key))}


def _has(event: str, *more: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(_OF_CALL, LedgerEntry.event == event, *more).correlate(RuleMatch)

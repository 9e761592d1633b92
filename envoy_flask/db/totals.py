"""Keeping rules' totals exact: a call adds its share at the claim, and takes it back if it fails.

Each total has a lock of its own. A change of policy also waits for the claims that are under way,
so that it finds every earlier call in the ledger, and every later call finds the new rules.
"""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from functools import reduce
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from envoy_flask.db import past_calls
from envoy_flask.db.owner_config import rules_of
from envoy_flask.db.store import (
    advisory_lock,
    announce_rules,
    database_now,
    hold_policy,
    share_policy,
)
from envoy_flask.db.tables.preference import preferences_of
from envoy_flask.db.tables.total import Total, TotalShare
from envoy_flask.db.tables.usage import spender_of
from envoy_flask.tools import matching
from envoy_flask.tools.gate_values import Share, Used
from envoy_flask.tools.matching import EXACT
from envoy_flask.tools.rules import Rule, by_tool

HOUR = timedelta(hours=1)
# Longer than each period, whatever the clocks do.
_OUTLASTS = {"day": timedelta(days=2), "week": timedelta(days=8), "month": timedelta(days=32)}
_BATCH = 1000


def period_start(period: str, now: datetime, zone: str) -> datetime:
    """Weeks begin on Monday."""
    if period == "hour":
        return now - HOUR
    day = now.astimezone(ZoneInfo(zone)).date()
    back = {"day": 0, "week": day.weekday(), "month": day.day - 1}[period]
    return datetime.combine(day - timedelta(back), time(), ZoneInfo(zone)).astimezone(UTC)


class Totals:
    """One owner's, at one moment."""

    def __init__(self, session: Session, owner: str, now: datetime, zone: str) -> None:
        self.session, self.owner, self.now, self.zone = session, owner, now, zone

    def used(self, shares: Sequence[Share], *, lock: bool) -> dict[str, Used]:
        """With `lock`, the answer holds until the transaction ends."""
        # In order, so that two claims cannot each hold a lock that the other waits for.
        return {share.key: self._used(share, lock) for share in sorted(shares, key=self._id)}

    def add(self, call_id: str, shares: Sequence[Share]) -> None:
        """After `used`, with the lock."""
        self._add_all([(call_id, share, self.now) for share in shares])

    def catch_up(self, rules: Sequence[Rule]) -> None:
        """Add the shares of the calls that the ledger has, where they are missing."""
        for rule in rules:
            since = {series: self._start(total.period or "") for series, total in rule.totals}
            batch: list[tuple[str, Share, datetime]] = []
            for call in past_calls.started(self.session, self.owner, rule, min(since.values())):
                shares = matching.shares(call.request, [rule])
                batch += [(call.id, it, call.at) for it in shares if call.at >= since[it.series]]
                if len(batch) >= _BATCH:
                    self._add_missing(batch)
                    batch = []
            self._add_missing(batch)

    def _used(self, share: Share, lock: bool) -> Used:
        key, lapsed = self._id(share), Decimal(0)
        if lock:
            advisory_lock(self.session, f"total:{key}")
        if share.period == "hour":
            # Read before the total: a claim that comes between can then only lower the answer.
            is_old = (TotalShare.total_id == key) & (TotalShare.at <= self.now - HOUR)
            if lock:
                _take_back(self.session, is_old)
            else:
                lapsed = _sum(self.session.scalars(select(TotalShare.amount).where(is_old)))
        stored = self.session.scalar(select(Total.amount).filter_by(id=key)) or 0
        amount = max(EXACT.subtract(Decimal(stored), lapsed), Decimal(0))
        is_full = share.limit is not None and amount >= share.limit
        return Used(amount, self._resets(key, share.limit or 1) if is_full else "")

    def _resets(self, key: str, limit: int) -> str:
        newest = select(TotalShare.at).filter_by(total_id=key).order_by(TotalShare.at.desc())
        oldest = self.session.scalar(newest.offset(limit - 1).limit(1)) or self.now
        minutes = math.ceil((oldest + HOUR - self.now) / timedelta(minutes=1))
        return f"It resets in {minutes} min, at {self.now + timedelta(minutes=minutes):%H:%M} UTC."

    def _add_missing(self, batch: Sequence[tuple[str, Share, datetime]]) -> None:
        theirs = TotalShare.call_id.in_({call_id for call_id, _, _ in batch})
        pairs = select(TotalShare.call_id, TotalShare.total_id).where(theirs)
        known = set(map(tuple, self.session.execute(pairs)))
        self._add_all([each for each in batch if (each[0], self._id(each[1])) not in known])

    def _add_all(self, new: Sequence[tuple[str, Share, datetime]]) -> None:
        if not new:
            return
        keys = [self._id(share) for _, share, _ in new]
        totals = _stored(self.session, keys)
        rows = []
        for key, (call_id, share, at) in zip(keys, new, strict=True):
            if key not in totals:
                totals[key] = Total(id=key, amount="0")
                self.session.add(totals[key])
            totals[key].amount = str(_sum([totals[key].amount, share.amount]))
            totals[key].ends_at = self.now + _OUTLASTS.get(share.period, 2 * HOUR)
            row = {"call_id": call_id, "total_id": key, "amount": str(share.amount), "at": at}
            rows.append(row | {"outlasts_failure": share.limit is not None})
        self.session.execute(insert(TotalShare), rows)

    def _start(self, period: str) -> datetime:
        return period_start(period, self.now, self.zone)

    def _id(self, share: Share) -> str:
        start = "" if share.period == "hour" else self._start(share.period).isoformat()
        name = "\n".join([self.owner, share.series, spender_of(share.whose), start])
        return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:32]


def release(session: Session, owner: str, call_id: str, *, has_failed: bool) -> None:
    """For a call that has left `running` without acting: it failed, or it will start again."""
    share_policy(session, owner)
    its = TotalShare.call_id == call_id
    its = its & ~TotalShare.outlasts_failure if has_failed else its
    if keys := session.scalars(select(TotalShare.total_id).where(its)).all():
        for key in sorted(keys):
            advisory_lock(session, f"total:{key}")
        _take_back(session, its)


@contextmanager
def changing_policy(session: Session, owner: str) -> Iterator[None]:
    """Around a change of rules, hourly limits or time zone. New totals get the earlier calls."""
    hold_policy(session, owner)
    zone = preferences_of(session, owner).timezone
    before = rules_of(session, owner)
    known = {series for rule in before for series, _ in rule.totals}
    yield
    totals = Totals(session, owner, database_now(session), preferences_of(session, owner).timezone)
    known = known if totals.zone == zone else set()
    rules = rules_of(session, owner)
    totals.catch_up([rule for rule in rules if not known.issuperset(dict(rule.totals))])
    old, new = by_tool(before), by_tool(rules)
    if tools := {name for name in {*old, *new} if old.get(name) != new.get(name)}:
        announce_rules(session, owner, tools)


def erase_ended(session: Session, now: datetime) -> None:
    ended = select(Total.id).where(Total.ends_at < now)
    if session.scalar(ended.limit(1)):
        # An hour's total may be taken up again at any moment.
        hold_policy(session, None)
        session.execute(delete(TotalShare).where(TotalShare.total_id.in_(ended)))
        session.execute(delete(Total).where(Total.ends_at < now))


def _take_back(session: Session, which: Any) -> None:
    gone = delete(TotalShare).where(which).returning(TotalShare.total_id, TotalShare.amount)
    shares = session.execute(gone.execution_options(synchronize_session=False)).all()
    totals = _stored(session, [key for key, _ in shares]) if shares else {}
    for key, amount in shares:
        totals[key].amount = str(EXACT.subtract(Decimal(totals[key].amount), Decimal(amount)))


def _stored(session: Session, keys: Sequence[str]) -> dict[str, Total]:
    return {row.id: row for row in session.scalars(select(Total).where(Total.id.in_(set(keys))))}


def _sum(amounts: Iterable[str | Decimal]) -> Decimal:
    return reduce(EXACT.add, map(Decimal, amounts), Decimal(0))

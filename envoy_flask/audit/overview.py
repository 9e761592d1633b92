"""The figures of the overview: one owner's spend, calls and waits over its last days."""

from collections import Counter, defaultdict
from dataclasses import dataclass, fields
from datetime import date, timedelta
from typing import Any

from pydantic import Field
from sqlalchemy import SQLColumnExpression, func, select
from sqlalchemy.orm import Session

from envoy_flask.audit.ledger import start_of
from envoy_flask.db.states import OUTCOMES
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.db.tables.usage import DailyUsage
from envoy_flask.forms import Form

MOST_ROWS = 50


class Period(Form):
    days: int = Field(default=30, ge=1, le=366)
    """Counted back from today, in UTC."""


@dataclass(frozen=True)
class Spend:
    name: str
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    estimated_tokens: int = 0
    unpriced_tokens: int = 0
    cost: float = 0.0
    """US dollars, for the tokens whose price was known."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass(frozen=True)
class Calls:
    tool: str
    total: int
    outcomes: dict[str, int]


@dataclass(frozen=True)
class Waits:
    tool: str
    count: int
    mean_seconds: float
    longest_seconds: float


@dataclass(frozen=True)
class Overview:
    """The lists by model, user and tool hold the `MOST_ROWS` largest; the totals cover all."""

    total: Spend
    by_day: list[Spend]
    by_model: list[Spend]
    by_user: list[Spend]
    all_calls: Calls
    calls: list[Calls]
    all_waits: Waits | None
    waits: list[Waits]


_AMOUNTS = [field.name for field in fields(Spend)][1:]


def overview(session: Session, owner: str, days: int) -> Overview:
    first = utc_now().date() - timedelta(days=days - 1)
    used = {day.name: day for day in _spend(session, owner, first, DailyUsage.day)}
    names = [(first + timedelta(days=offset)).isoformat() for offset in range(days)]
    by_day = [used.get(name, Spend(name)) for name in names]
    by_user = _spend(session, owner, first, DailyUsage.spender, func.max(DailyUsage.user_name))
    calls = _calls(session, owner, first)
    outcomes = {outcome: sum(tool.outcomes[outcome] for tool in calls) for outcome in OUTCOMES}
    waits = _waits(session, owner, first)
    return Overview(
        total=Spend("", *(sum(getattr(day, name) for day in by_day) for name in _AMOUNTS)),
        by_day=by_day,
        by_model=_spend(session, owner, first, DailyUsage.model)[:MOST_ROWS],
        by_user=by_user[:MOST_ROWS],
        all_calls=Calls("", sum(outcomes.values()), outcomes),
        calls=calls[:MOST_ROWS],
        all_waits=_together(waits),
        waits=waits[:MOST_ROWS],
    )


def _spend(
    session: Session,
    owner: str,
    first: date,
    group: SQLColumnExpression[Any],
    label: SQLColumnExpression[Any] | None = None,
) -> list[Spend]:
    sums = (func.sum(getattr(DailyUsage, name)) for name in _AMOUNTS)
    query = select(group if label is None else label, *sums).group_by(group)
    rows = session.execute(query.where(DailyUsage.owner == owner, DailyUsage.day >= first))
    spends = [
        Spend(str(name), **dict(zip(_AMOUNTS, [*map(int, tokens), cost], strict=True)))
        for name, *tokens, cost in rows
    ]
    return sorted(spends, key=lambda spend: (-spend.cost, -spend.tokens, spend.name))


def _calls(session: Session, owner: str, first: date) -> list[Calls]:
    rows = session.execute(
        select(LedgerEntry.tool, LedgerEntry.status, func.count())
        .where(LedgerEntry.owner == owner, LedgerEntry.final, LedgerEntry.at >= start_of(first))
        .group_by(LedgerEntry.tool, LedgerEntry.status)
    )
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for tool, status, count in rows:
        counts[tool][status] = count
    calls = [
        Calls(tool, counted.total(), {outcome: counted[outcome] for outcome in OUTCOMES})
        for tool, counted in counts.items()
    ]
    return sorted(calls, key=lambda each: (-each.total, each.tool))


def _waits(session: Session, owner: str, first: date) -> list[Waits]:
    waited: SQLColumnExpression[Any] = LedgerEntry.waited_seconds
    rows = session.execute(
        select(LedgerEntry.tool, func.count(), func.avg(waited), func.max(waited))
        .where(LedgerEntry.owner == owner, waited.is_not(None), LedgerEntry.at >= start_of(first))
        .group_by(LedgerEntry.tool)
    )
    return sorted((Waits(*row) for row in rows), key=lambda each: (-each.count, each.tool))


def _together(waits: list[Waits]) -> Waits | None:
    if not waits:
        return None
    count = sum(each.count for each in waits)
    mean = sum(each.count * each.mean_seconds for each in waits) / count
    return Waits("", count, mean, max(each.longest_seconds for each in waits))

"""The four kinds of cap, and how much of each has been used. Days and months are UTC's."""

import re
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from sqlalchemy import ColumnElement, SQLColumnExpression, case, func, select
from sqlalchemy.orm import Session

from envoy_flask.db.tables.budget import Budget
from envoy_flask.db.tables.usage import DailyUsage


def dollars(amount: float, places: int = 2) -> str:
    """Cents, and then up to `places` that are not zeros. Less than a cent gets at least four."""
    places = max(places, 4) if 0 < amount < 0.01 else places
    if 0 < amount < (least := 10**-places):
        return f"< ${least:.{places}f}"
    return re.sub(r"(\.\d\d\d*?)0+$", r"\1", f"${amount:,.{places}f}")


@dataclass(frozen=True)
class CapKind:
    period: Literal["daily", "monthly"]
    unit: Literal["usd", "tokens"]

    @property
    def name(self) -> str:
        """Its column of `Budget`, and its field in forms."""
        return f"{self.period}_{self.unit}"

    def spell(self, amount: float) -> str:
        return (
            dollars(amount, 6 if amount < 1 else 2)
            if self.unit == "usd"
            else f"{amount:,.0f} tokens"
        )

    def resets_on(self, today: date) -> date:
        if self.period == "daily":
            return today + timedelta(days=1)
        return (today.replace(day=28) + timedelta(days=4)).replace(day=1)


# Monthly first: when both are reached, the message should give the later reset.
KINDS = (
    CapKind("monthly", "usd"),
    CapKind("monthly", "tokens"),
    CapKind("daily", "usd"),
    CapKind("daily", "tokens"),
)

Amounts = dict[CapKind, float]


def caps_of(*budgets: Budget | None) -> Amounts:
    """Each cap from the last of `budgets` that sets it."""
    return {
        kind: amount
        for kind in KINDS
        for budget in budgets
        if budget and (amount := getattr(budget, kind.name)) is not None
    }


def spent(session: Session, today: date, *whose: ColumnElement[bool]) -> Amounts:
    this_month = DailyUsage.day >= today.replace(day=1)
    sums = session.execute(select(*(_sum(kind, today) for kind in KINDS)).where(this_month, *whose))
    return {kind: float(total or 0) for kind, total in zip(KINDS, sums.one(), strict=True)}


def spent_by(
    session: Session, today: date, group: SQLColumnExpression[str], *whose: ColumnElement[bool]
) -> dict[str, Amounts]:
    this_month = DailyUsage.day >= today.replace(day=1)
    query = select(group, *(_sum(kind, today) for kind in KINDS)).where(this_month, *whose)
    return {
        key: {kind: float(total or 0) for kind, total in zip(KINDS, totals, strict=True)}
        for key, *totals in session.execute(query.group_by(group))
    }


def unpriced_by(
    session: Session, today: date, group: SQLColumnExpression[str], *whose: ColumnElement[bool]
) -> dict[str, tuple[str, ...]]:
    """For each who used a model with no price, the periods whose spend is therefore not known."""
    unpriced = (DailyUsage.day >= today.replace(day=1), DailyUsage.unpriced_tokens > 0)
    query = select(group, func.max(DailyUsage.day)).where(*unpriced, *whose).group_by(group)
    return {
        key: ("monthly", "daily") if day >= today else ("monthly",)
        for key, day in session.execute(query)
    }


def _sum(kind: CapKind, today: date) -> ColumnElement[float]:
    tokens = DailyUsage.input_tokens + DailyUsage.output_tokens
    amount = DailyUsage.cost if kind.unit == "usd" else tokens
    return func.sum(case((DailyUsage.day >= today, amount)) if kind.period == "daily" else amount)

"""Setting caps and hourly limits, and seeing where everyone stands."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from envoy_flask.db.store import advisory_lock
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.budget import EACH_USER, WHOLE_OWNER, Budget, ToolLimit
from envoy_flask.db.tables.change import record_change
from envoy_flask.db.tables.usage import VISITORS, DailyUsage
from envoy_flask.db.totals import changing_policy
from envoy_flask.errors import BadInput
from envoy_flask.forms import Dollars, Form, amended
from envoy_flask.person import Person
from envoy_flask.saves import Values, changed_fields
from envoy_flask.usage.caps import KINDS, Amounts, caps_of, spent, spent_by, unpriced_by

_Tokens = Annotated[int, Field(ge=0, le=10**15)]
_NOTHING: Amounts = dict.fromkeys(KINDS, 0.0)


class Caps(Form):
    """Null means no cap. In one person's caps, it means the default cap for every user."""

    daily_usd: Dollars | None = None
    monthly_usd: Dollars | None = None
    daily_tokens: _Tokens | None = None
    monthly_tokens: _Tokens | None = None


class HourlyLimit(Form):
    calls_per_hour: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """For each person. Left out, there is no limit."""


@dataclass(frozen=True)
class CapUsage:
    """How much of its caps an owner or a person has used."""

    key: str
    name: str
    caps: Amounts
    used: Amounts
    unpriced: tuple[str, ...]
    """The periods in which more was spent than `used` says, on models with no price."""
    has_own_caps: bool = False

    @property
    def is_blocked(self) -> bool:
        return any(round(self.used[kind], 9) >= cap for kind, cap in self.caps.items())


def owner_named(text: str) -> str:
    """Accepts any name: the host defines owners, and one may be capped before its first visit."""
    if not 0 < len(text.strip()) <= 200:
        raise BadInput("Name the owner as the application does, in at most 200 characters.")
    return text.strip()


def saved_caps(session: Session, owner: str, subject: str) -> Caps:
    budget = session.get(Budget, (owner, subject))
    return Caps(**{kind.name: getattr(budget, kind.name, None) for kind in KINDS})


def set_caps(
    session: Session,
    actor: Person,
    owner: str,
    subject: str,
    sent: Values,
    user_name: str | None = None,
    opened: Values | None = None,
) -> Caps:
    """Change the caps that are `sent`. From a form, only those that differ from `opened`."""
    advisory_lock(session, f"budget:{owner}")
    old = saved_caps(session, owner, subject)
    if opened is not None:
        sent = changed_fields(opened, sent, dict(old))
    caps = Caps(**amended(Caps, dict(old), sent))
    if subject == WHOLE_OWNER:
        record_change(session, None, actor, "caps", owner, dict(old), dict(caps))
    else:
        # The subject is how forgetting a person finds the change.
        before, after = (dict(each, subject=subject) for each in (old, caps))
        record_change(session, owner, actor, "caps", user_name or "each user", before, after)
    if caps == Caps():
        session.execute(delete(Budget).where(Budget.owner == owner, Budget.subject == subject))
    else:
        session.merge(Budget(owner=owner, subject=subject, user_name=user_name, **dict(caps)))
    return caps


def set_hourly_limit(
    session: Session,
    admin: Person,
    tool: str,
    limit: HourlyLimit,
    installed: Container[str],
    opened: Values | None = None,
) -> None:
    """`opened` has every tool's limit as the admin saw it."""
    owner = admin.owner
    if limit.calls_per_hour and tool not in installed:
        raise BadInput(f"No tool is called {tool[:100]!r}. Choose an installed one.", field="tool")
    advisory_lock(session, f"budget:{owner}")
    saved = hourly_limits(session, owner)
    if opened is not None:
        changed_fields(opened, {tool: limit.calls_per_hour}, saved, relies_on=[tool])
    before = {"calls_per_hour": saved.get(tool)}
    record_change(session, owner, admin, "limit", tool, before, dict(limit))
    with changing_policy(session, owner):
        if limit.calls_per_hour is None:
            session.execute(delete(ToolLimit).filter_by(owner=owner, tool=tool))
        else:
            session.merge(ToolLimit(owner=owner, tool=tool, calls_per_hour=limit.calls_per_hour))


def hourly_limits(session: Session, owner: str) -> dict[str, int]:
    limits = session.scalars(select(ToolLimit).where(ToolLimit.owner == owner))
    return dict(sorted((limit.tool, limit.calls_per_hour) for limit in limits))


def usage_of_owner(session: Session, owner: str) -> CapUsage:
    caps = caps_of(session.get(Budget, (owner, WHOLE_OWNER)))
    today, theirs = utc_now().date(), DailyUsage.owner == owner
    unpriced = unpriced_by(session, today, DailyUsage.owner, theirs).get(owner, ())
    return CapUsage(owner, owner, caps, spent(session, today, theirs), unpriced)


def usage_of_owners(session: Session) -> list[CapUsage]:
    """Those with a cap or with usage this month."""
    found = session.scalars(select(Budget).where(Budget.subject == WHOLE_OWNER))
    budgets = {budget.owner: budget for budget in found}
    used = spent_by(session, utc_now().date(), DailyUsage.owner)
    unpriced = unpriced_by(session, utc_now().date(), DailyUsage.owner)
    return _by_spend(
        [
            CapUsage(
                owner,
                owner,
                caps_of(budgets.get(owner)),
                used.get(owner, _NOTHING),
                unpriced.get(owner, ()),
            )
            for owner in budgets.keys() | used.keys()
        ]
    )


def usage_of_people(session: Session, owner: str) -> list[CapUsage]:
    """Those with caps of their own or with usage this month, each under their spender."""
    today = utc_now().date()
    found = session.scalars(
        select(Budget).where(Budget.owner == owner, Budget.subject != WHOLE_OWNER)
    )
    budgets = {budget.subject: budget for budget in found}
    default = budgets.pop(EACH_USER, None)
    theirs = (DailyUsage.owner == owner, DailyUsage.spender != VISITORS)
    used = spent_by(session, today, DailyUsage.spender, *theirs)
    unpriced = unpriced_by(session, today, DailyUsage.spender, *theirs)
    named = select(DailyUsage.spender, func.max(DailyUsage.user_name)).group_by(DailyUsage.spender)
    this_month = named.where(*theirs, DailyUsage.day >= today.replace(day=1))
    names = {subject: budget.user_name or "" for subject, budget in budgets.items()}
    names.update(session.execute(this_month).all())
    return _by_spend(
        [
            CapUsage(
                spender,
                name,
                caps_of(default, budgets.get(spender)),
                used.get(spender, _NOTHING),
                unpriced.get(spender, ()),
                has_own_caps=spender in budgets,
            )
            for spender, name in names.items()
        ]
    )


def _by_spend(standings: list[CapUsage]) -> list[CapUsage]:
    return sorted(standings, key=lambda one: ([-one.used[kind] for kind in KINDS], one.name))

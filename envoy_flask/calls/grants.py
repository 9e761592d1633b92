"""Standing approvals: giving one with a decision, spending it at a claim, listing and revoking."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, Decimal, localcontext
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field
from sqlalchemy import or_, select

from envoy_flask import exact_json
from envoy_flask.calls import approvals
from envoy_flask.calls.applying import Cause, Note, apply
from envoy_flask.calls.approvals import Subject
from envoy_flask.calls.services import CallServices
from envoy_flask.db.store import database_now
from envoy_flask.db.tables.call import Call, Decision
from envoy_flask.db.tables.grant import IN_FORCE, Grant
from envoy_flask.db.transactions import Transaction
from envoy_flask.errors import BadInput, Missing
from envoy_flask.forms import Form
from envoy_flask.person import Person
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.fields import Fields, Numeral
from envoy_flask.tools.gate_values import REQUESTER, Request

LONGEST_SECONDS = 30 * 86_400
_LISTED = 200
_Amount = Annotated[
    Decimal,
    Field(gt=0, le=10**15, decimal_places=9, strict=False),
    BeforeValidator(exact_json.spelt),
]


class Terms(Form):
    """The limits that an approver sets on a grant."""

    seconds: int = Field(ge=1, le=LONGEST_SECONDS)
    calls: int | None = Field(default=None, ge=1, le=10**6)
    each: _Amount | None = None
    total: _Amount | None = None
    scope: Literal["chat", "user"] = "chat"

    @staticmethod
    def summarize(fields: Mapping[str, str]) -> str:
        labels = {"each": "Each", "total": "In all", "calls": "Number of calls"}
        faults = (f"{labels.get(name, name)}: {problem}" for name, problem in fields.items())
        return f"Nothing was approved. {' '.join(faults)}"


@dataclass(frozen=True)
class MatchingGrants:
    """The grants that may approve a call, as far as can be told outside its transaction."""

    grant_ids: list[str]
    role: str
    amount: Decimal


def check_terms(tool: Tool | None, terms: Terms) -> str | None:
    """Returns the argument or fact whose amount the grant will limit."""
    if tool is None or not tool.safeguards.grantable:
        raise BadInput("This tool's calls cannot be approved in advance.", field="grant")
    argument = tool.safeguards.granted_argument
    if argument is None and (terms.each or terms.total):
        raise BadInput("This tool has no amount to bound. Leave out each and total.", field="grant")
    return argument


def give(
    tx: Transaction, call: Call, giver: Person, roles: list[str], terms: Terms, argument: str | None
) -> None:
    own = {REQUESTER, *giver.roles} if giver.owner == call.owner else set()
    tx.session.add(
        Grant(
            owner=call.owner,
            tool=call.tool,
            plugin=call.plugin,
            user_id=call.user_id,
            user_name=call.user_name,
            caller_id=call.caller_id if terms.scope == "chat" else None,
            giver_id=giver.id,
            giver_name=giver.name,
            roles=roles,
            named_by_host=not own.issuperset(roles),
            argument=argument,
            calls=terms.calls,
            each=terms.each and f"{terms.each:f}",
            total=terms.total and f"{terms.total:f}",
            created_at=tx.now,
            ends_at=tx.after(terms.seconds),
        )
    )


def find_matching(
    services: CallServices, tool: Tool, request: Request, call: Subject, arguments: dict[str, Any]
) -> MatchingGrants | None:
    """Asks the host about each giver, so no transaction may be open."""
    if not (tool.safeguards.grantable and request.demands):
        return None
    argument, role = tool.safeguards.granted_argument, request.demands[0].approver or REQUESTER
    amount = _amount(tool, request, arguments)
    if amount is None:
        return None
    live = select(Grant).where(
        Grant.owner == call.owner,
        Grant.user_id == call.user_id,
        Grant.tool == tool.name,
        Grant.plugin == request.tool.plugin,
        IN_FORCE,
        or_(Grant.caller_id.is_(None), Grant.caller_id == call.caller_id),
    )
    with services.store.read() as session:
        found = session.scalars(live.order_by(Grant.ends_at, Grant.id)).all()
    roomy = [
        grant
        for grant in found
        if role in grant.roles and grant.argument == argument and _has_room(grant, amount)
    ]
    givers = _end_lapsed(services, roomy)
    able = {
        id for id, giver in givers.items() if approvals.roles_held(services, giver, call, [role])
    }
    fitting = [grant.id for grant in roomy if not grant.ended and grant.giver_id in able]
    return MatchingGrants(fitting, role, amount) if fitting else None


def lock_one(tx: Transaction, matches: MatchingGrants) -> str | None:
    """The id of the first grant that is within its limits. The lock keeps it so until commit."""
    for grant_id in matches.grant_ids:
        grant = tx.session.get(Grant, grant_id, with_for_update=True)
        if (
            grant
            and not grant.ended
            and grant.ends_at > tx.now
            and _has_room(grant, matches.amount)
        ):
            return grant.id
    return None


def spend(tx: Transaction, call: Call, grant_id: str, matches: MatchingGrants) -> None:
    grant = tx.session.get_one(Grant, grant_id)
    grant.calls_used += 1
    grant.total_used = f"{_used_after(grant, matches.amount):f}"
    reason = f"Under a standing approval: {grant.bounds}."
    call.decisions.append(
        Decision(
            user_id=grant.giver_id,
            user_name=grant.giver_name,
            role=matches.role,
            arguments_revision=call.arguments_revision,
            approved=True,
            reason=grant.bounds,
            at=tx.now,
            grant_id=grant.id,
        )
    )
    giver = Person(grant.giver_id, grant.giver_name, grant.owner, user=grant)
    cause = Cause(giver, (matches.role,), "grant", reason, grant_id=grant.id)
    apply(tx, call, Note("approved"), cause)


def visible_to(services: CallServices, person: Person) -> list[tuple[Grant, str]]:
    """Those given by or for a person, or an admin's whole owner's, each with its state."""
    newest = select(Grant).where(_reach_of(person)).order_by(Grant.ends_at.desc(), Grant.id)
    with services.store.read() as session:
        grants, now = session.scalars(newest.limit(_LISTED)).all(), database_now(session)
    _end_lapsed(services, [grant for grant in grants if grant.state(now) == "active"])
    return [(grant, grant.state(now)) for grant in grants]


def any_visible_to(services: CallServices, person: Person) -> bool:
    with services.store.read() as session:
        return session.scalar(select(Grant.id).where(_reach_of(person)).limit(1)) is not None


def revoke(services: CallServices, person: Person, grant_id: str) -> Grant:
    theirs = select(Grant).where(Grant.id == grant_id, _reach_of(person))
    with services.store.write() as session:
        grant = session.scalar(theirs.with_for_update())
        if grant is None:
            raise Missing("There is no such standing approval.")
        grant.ended = grant.ended or "revoked"
    return grant


def others_active(services: CallServices, grant: Grant) -> int:
    """How many more grants, whoever gave them, may approve calls that this one covered."""
    same = {name: getattr(grant, name) for name in ("owner", "user_id", "tool", "plugin")}
    others = select(Grant).filter_by(**same).where(IN_FORCE, Grant.id != grant.id)
    if grant.caller_id:
        others = others.where(or_(Grant.caller_id.is_(None), Grant.caller_id == grant.caller_id))
    with services.store.read() as session:
        found, now = session.scalars(others).all(), database_now(session)
    active = [each for each in found if each.state(now) == "active"]
    _end_lapsed(services, active)
    return sum(not each.ended for each in active)


def _reach_of(person: Person) -> Any:
    of_owner = Grant.owner == person.owner
    for_them = of_owner if person.is_admin else of_owner & (Grant.user_id == person.id)
    return for_them | (Grant.giver_id == person.id)


def _end_lapsed(services: CallServices, grants: Sequence[Grant]) -> dict[str, Person]:
    """A lost role ends a grant even if it comes back. Returns the givers of the rest, by id."""
    givers = {id: services.host.load(id) for id in {grant.giver_id for grant in grants}}
    host_decides = services.host.can_decide is not None
    lapsed = [each for each in grants if each.has_lapsed(givers[each.giver_id], host_decides)]
    for grant in lapsed:
        grant.ended = "role_lost"
    for giver_id in {grant.giver_id for grant in lapsed}:
        services.people.end_lapsed_grants(giver_id, givers[giver_id])
    left = {grant.giver_id for grant in grants if not grant.ended}
    return {id: giver for id, giver in givers.items() if giver and id in left}


def _amount(tool: Tool, request: Request, arguments: dict[str, Any]) -> Decimal | None:
    """What the call would spend of a grant. None where that is not an amount."""
    if (name := tool.safeguards.granted_argument) is None:
        return Decimal(0)
    if name.startswith("facts."):
        value = Fields(request).whole(name)
        value = Decimal(value) if isinstance(value, Numeral) else value
    else:
        value = tool.load(arguments).get(name)
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return None
    amount = Decimal(str(value))
    return amount if amount.is_finite() and amount >= 0 else None


def _used_after(grant: Grant, amount: Decimal) -> Decimal:
    with localcontext(prec=60, rounding=ROUND_CEILING):
        return Decimal(grant.total_used) + amount


def _has_room(grant: Grant, amount: Decimal) -> bool:
    return (
        grant.calls_left != 0
        and (grant.each is None or amount <= Decimal(grant.each))
        and (grant.total is None or _used_after(grant, amount) <= Decimal(grant.total))
    )

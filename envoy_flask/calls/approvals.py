"""Who may see a call, and who may approve it. These ask the host, so outside any transaction."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from sqlalchemy import and_, false, or_, select, true
from sqlalchemy.orm import Session

from envoy_flask.calls.services import CallServices
from envoy_flask.db.tables.call import REQUESTER, Call
from envoy_flask.errors import Missing
from envoy_flask.person import Person

log = logging.getLogger(__name__)

NO_SUCH_CALL = "There is no such call."
_OLDEST_FIRST = (Call.created_at, Call.position, Call.id)


def stored_call(session: Session, call_id: str) -> Call:
    """Whoever's it is: the caller checks that."""
    call = session.get(Call, call_id)
    if call is None:
        raise Missing(NO_SUCH_CALL)
    return call


def is_requester(person: Person, call: Call) -> bool:
    return not person.is_visitor and (call.user_id, call.owner) == (person.id, person.owner)


def has_triggered(person: Person, call: Call) -> bool:
    """Whether they started its automation's run, and could otherwise have approved it.

    Anyone else who starts a run, such as a customer, is shown nothing of its calls.
    """
    is_theirs = (call.triggered_by, call.owner) == (person.id, person.owner)
    return is_theirs and not person.roles.isdisjoint(call.approvers)


def roles_held(
    services: CallServices, person: Person, call: Call, roles: Iterable[str]
) -> list[str]:
    """Those of `roles` that this person can answer for. A requester answers for no other."""
    if person.is_visitor or person.id in call.requester_ids:
        return [role for role in roles if role == REQUESTER and is_requester(person, call)]
    own = person.roles if person.owner == call.owner else frozenset()
    return [
        role
        for role in roles
        if role != REQUESTER and (role in own or _named_by_host(services, person, call, role))
    ]


def roles_to_approve(services: CallServices, person: Person, call: Call) -> list[str]:
    if call.status != "pending" or has_counted(person, call):
        return []
    return roles_held(services, person, call, call.awaited)


def has_counted(person: Person, call: Call) -> bool:
    """Whether the call needs two people, and this one has approved it for a role."""
    for_roles = (each for each in call.approvals if each.role != REQUESTER)
    return call.two_people and any(each.user_id == person.id for each in for_roles)


def waiting_for(services: CallServices, person: Person) -> list[Call]:
    """The calls that this person can approve now, oldest first."""
    if person.is_visitor:
        return []
    same_owner = Call.owner == person.owner
    own = and_(same_owner, Call.user_id == person.id)
    reach = true() if services.host.can_decide else same_owner if person.roles else false()
    candidates = select(Call).where(
        Call.status == "pending", or_(own, and_(Call.needs_role, reach))
    )
    with services.store.peek() as session:
        calls = session.scalars(candidates.order_by(*_OLDEST_FIRST)).all()
    return [call for call in calls if roles_to_approve(services, person, call)]


def find(services: CallServices, person: Person, call_id: str) -> Call:
    """A call that this person asked for, is asked about, or has decided on."""
    with services.store.read() as session:
        call = stored_call(session, call_id)
    if not may_see(services, person, call):
        raise Missing(NO_SUCH_CALL)
    return call


def may_see(services: CallServices, person: Person, call: Call) -> bool:
    if person.is_visitor:
        return False
    decided = person.owner == call.owner and any(d.user_id == person.id for d in call.decisions)
    return (
        decided
        or is_requester(person, call)
        or has_triggered(person, call)
        or bool(roles_held(services, person, call, call.approvers))
    )


def without_access(services: CallServices, calls: Iterable[Call]) -> set[str]:
    """The ids of the waiting calls whose requester has gone, which would be denied if approved."""
    owner_of = cache(lambda user_id: (person := services.host.load(user_id)) and person.owner)
    waiting = (call for call in calls if call.status == "pending")
    return {call.id for call in waiting if owner_of(call.user_id) != call.owner}


def _named_by_host(services: CallServices, person: Person, call: Call, role: str) -> bool:
    if services.host.can_decide is None:
        return False
    try:
        return (
            services.host.can_decide(person.user, replace(call.info(), approvers=(role,))) is True
        )
    except Exception:
        log.exception("call=%s can_decide raised, which counts as no", call.id)
        return False

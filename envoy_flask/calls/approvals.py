"""Who may see a call, and who may approve it. These ask the host, so outside any transaction."""

import logging
from collections.abc import Iterable
from dataclasses import replace

from sqlalchemy import and_, false, or_, select, true
from sqlalchemy.orm import Session

from envoy_flask.calls.services import CallServices
from envoy_flask.db.tables.call import REQUESTER, Call
from envoy_flask.errors import Missing
from envoy_flask.person import Person

log = logging.getLogger(__name__)

NO_SUCH_CALL = "There is no such call."


def stored_call(session: Session, call_id: str) -> Call:
    """Whoever's it is: the caller checks that."""
    call = session.get(Call, call_id)
    if call is None:
        raise Missing(NO_SUCH_CALL)
    return call


def is_requester(person: Person, call: Call) -> bool:
    return not person.is_visitor and (call.user_id, call.owner) == (person.id, person.owner)


def roles_held(
    services: CallServices, person: Person, call: Call, roles: Iterable[str]
) -> list[str]:
    """Those of `roles` that this person can answer for. The requester answers for no other."""
    if person.is_visitor or person.id == call.user_id:
        return [role for role in roles if role == REQUESTER and is_requester(person, call)]
    own = person.roles if person.owner == call.owner else frozenset()
    return [
        role
        for role in roles
        if role != REQUESTER and (role in own or _named_by_host(services, person, call, role))
    ]


def roles_to_approve(services: CallServices, person: Person, call: Call) -> list[str]:
    return roles_held(services, person, call, call.awaited) if call.status == "pending" else []


def waiting_for(services: CallServices, person: Person) -> list[Call]:
    """The calls that this person can approve now, oldest first."""
    if person.is_visitor:
        return []
    same_owner = Call.owner == person.owner
    own = and_(same_owner, Call.user_id == person.id, ~Call.needs_role)
    reach = true() if services.host.can_decide else same_owner if person.roles else false()
    candidates = select(Call).where(
        Call.status == "pending", or_(own, and_(Call.needs_role, reach))
    )
    with services.store.read() as session:
        calls = session.scalars(candidates.order_by(Call.message_id, Call.position)).all()
    return [call for call in calls if roles_to_approve(services, person, call)]


def find(services: CallServices, person: Person, call_id: str) -> Call:
    """A call that this person asked for, is asked about, or has decided on."""
    with services.store.read() as session:
        call = stored_call(session, call_id)
    if not person.is_visitor:
        decided = person.owner == call.owner and any(d.user_id == person.id for d in call.decisions)
        if (
            decided
            or is_requester(person, call)
            or roles_held(services, person, call, call.approvers)
        ):
            return call
    raise Missing(NO_SUCH_CALL)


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

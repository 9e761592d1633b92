"""Who may see a call, and who may approve it. These ask the host, so outside any transaction."""

import logging
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Row, and_, exists, false, func, or_, select, true, tuple_
from sqlalchemy.orm import Session

from envoy_flask.calls.services import CallServices
from envoy_flask.db.tables.call import Call, Decision
from envoy_flask.db.tables.caller import Caller, known_as
from envoy_flask.db.tables.undo import Undo
from envoy_flask.db.tables.waiting import Waiting, WaitingRole
from envoy_flask.errors import Missing
from envoy_flask.events import CallInfo
from envoy_flask.live.call_views import call_info
from envoy_flask.person import Person
from envoy_flask.tools.gate_values import REQUESTER

log = logging.getLogger(__name__)

NO_SUCH_CALL = "There is no such call."
OLDEST_FIRST = (Waiting.created_at, Waiting.position, Waiting.id)
Place = tuple[datetime, int, str]
"""In that order."""
_LOADED_AT_ONCE, _CHARS_AT_ONCE = 50, 1_000_000
_SIZES = select(Waiting.id, Waiting.size)


@dataclass(frozen=True)
class WaitingCount:
    calls: int
    may_be_more: bool


@dataclass(frozen=True)
class Subject:
    """A call that people may be asked about. It may be new, or have arguments not yet stored."""

    id: str
    caller_id: str
    owner: str
    user_id: str | None
    triggered_by: str | None
    info: Callable[[], CallInfo]
    """For the host's `can_decide`."""

    @classmethod
    def of(cls, call: Call) -> "Subject":
        people = call.user_id, call.origin.triggered_by
        return cls(call.id, call.caller_id, call.owner, *people, partial(call_info, call))

    @classmethod
    def of_new(cls, caller: Caller, columns: dict[str, Any]) -> "Subject":
        whose = known_as(caller.id), caller.owner, caller.user_id
        bare = CallInfo(columns["id"], *whose, columns["tool"], {}, 0, None, "pending", ())
        people = caller.user_id, caller.triggered_by
        return cls(bare.id, caller.id, caller.owner, *people, lambda: bare).edited(columns)

    def edited(self, columns: dict[str, Any]) -> "Subject":
        def info() -> CallInfo:
            before = self.info()
            return replace(
                before,
                arguments=deepcopy(columns["shown_arguments"]),
                revision=before.revision + 1,
                summary=columns["summary"],
                preview=(),
                sources=columns["trust"].origins,
            )

        return replace(self, info=info)

    @property
    def requester_ids(self) -> set[str]:
        return {each for each in (self.user_id, self.triggered_by) if each}


def stored_call(session: Session, call_id: str) -> Call:
    """This does not check who may see it. `find` does."""
    call = session.get(Call, call_id)
    if call is None:
        raise Missing(NO_SUCH_CALL)
    return call


def is_requester(person: Person, call: Call | Subject) -> bool:
    return not person.is_visitor and (call.user_id, call.owner) == (person.id, person.owner)


def may_overrule(person: Person, call: Call) -> bool:
    """An admin can decline any waiting call of their owner. That is no right to approve it."""
    return person.is_admin and person.owner == call.owner and call.status == "pending"


def has_triggered(person: Person, call: Call) -> bool:
    """Whether they started its automation's run, and could otherwise have approved it.

    Anyone else who starts a run, such as a customer, is shown nothing of its calls.
    """
    is_theirs = (call.origin.triggered_by, call.owner) == (person.id, person.owner)
    return is_theirs and not person.roles.isdisjoint(call.consent.roles)


def roles_held(
    services: CallServices, person: Person, call: Subject, roles: Iterable[str]
) -> list[str]:
    """The `roles` that this person may approve for. A requester counts only as `REQUESTER`."""
    if person.is_visitor or person.id in call.requester_ids:
        return [role for role in roles if role == REQUESTER and is_requester(person, call)]
    own = person.roles if person.owner == call.owner else frozenset()
    return [
        role
        for role in roles
        if role != REQUESTER and (role in own or _named_by_host(services, person, call, role))
    ]


def roles_to_approve(services: CallServices, person: Person, call: Call) -> list[str]:
    if has_counted(person, call):
        return []
    return roles_held(services, person, Subject.of(call), call.awaited)


def has_counted(person: Person, call: Call) -> bool:
    """Whether the call needs two people, and this one has approved it for a role."""
    for_roles = (each for each in call.approvals if each.role != REQUESTER)
    return call.consent.two_people and any(each.user_id == person.id for each in for_roles)


def waits_for(
    services: CallServices, person: Person, after: Place | None = None, wanted: int | None = None
) -> ColumnElement[bool]:
    """`roles_to_approve` as a condition on `Waiting`: the calls that they can approve now.

    With `wanted`, it is sure to cover only that many of the oldest.
    """
    is_later = tuple_(*OLDEST_FIRST) > after if after else true()
    theirs, rest = _divided(person)
    if services.host.can_decide is None:
        return and_(is_later, theirs)
    with services.store.peek() as session:
        rows = session.execute(_SIZES.where(is_later, rest).order_by(*OLDEST_FIRST)).all()
    allowed: list[str] = []
    for ids in _batches(rows):
        allowed += _allowed_by_host(services, person, ids)
        if wanted and len(allowed) >= wanted:
            break
    return and_(is_later, or_(theirs, Waiting.id.in_(allowed)))


def _divided(person: Person) -> tuple[ColumnElement[bool], ColumnElement[bool]]:
    """The calls that are theirs by their roles, and those that the host's `can_decide` may add."""
    if person.is_visitor:
        return false(), false()
    own = and_(Waiting.owner == person.owner, Waiting.user_id == person.id, ~Waiting.awaits_role)
    of_others = and_(
        Waiting.user_id.is_distinct_from(person.id),
        Waiting.triggered_by.is_distinct_from(person.id),
    )
    turns = select(WaitingRole.call_id).filter_by(owner=person.owner)
    by_role = Waiting.id.in_(turns.where(WaitingRole.role.in_(person.roles)))
    has_approved = exists().where(
        Decision.call_id == Waiting.id,
        Decision.arguments_revision == Waiting.arguments_revision,
        Decision.user_id == person.id,
        Decision.role != REQUESTER,
        Decision.approved,
    )
    theirs = and_(or_(own, and_(by_role, of_others)), ~and_(Waiting.two_people, has_approved))
    return theirs, and_(Waiting.awaits_role, of_others, ~by_role)


def _batches(rows: Iterable[Row[str, int]]) -> Iterator[list[str]]:
    """The ids of as many calls as may be loaded at once."""
    ids: list[str] = []
    chars = 0
    for call_id, size in rows:
        ids.append(call_id)
        if (chars := chars + size) >= _CHARS_AT_ONCE or len(ids) == _LOADED_AT_ONCE:
            yield ids
            ids, chars = [], 0
    if ids:
        yield ids


def _allowed_by_host(services: CallServices, person: Person, ids: list[str]) -> list[str]:
    """`can_decide` may read a call's arguments, so it has to be asked about each."""
    with services.store.peek() as session:
        calls = session.scalars(select(Call).where(Call.id.in_(ids))).all()
    return [call.id for call in calls if roles_to_approve(services, person, call)]


def count_waiting(services: CallServices, person: Person) -> WaitingCount:
    """Every page shows this, so `can_decide` is asked about one batch only, of the newest calls."""
    theirs, rest = _divided(person)
    with services.store.peek() as session:
        count = session.scalar(select(func.count()).select_from(Waiting).where(theirs)) or 0
        rows = _newest(session, person, rest) if services.host.can_decide else []
    if ids := next(_batches(rows), []):
        count += len(_allowed_by_host(services, person, ids))
    return WaitingCount(count, may_be_more=len(rows) > len(ids))


def _newest(session: Session, person: Person, among: ColumnElement[bool]) -> list[Row[str, int]]:
    """Their own owner's first. The others take turns, so that no owner crowds another out."""
    calls, by_age, most = _SIZES.where(among), Waiting.created_at.desc(), _LOADED_AT_ONCE + 1
    own = calls.where(Waiting.owner == person.owner).order_by(by_age)
    rows = list(session.execute(own.limit(most)))
    # Numbering the turns sorts every call, so it is done only where there is room for some.
    if room := most - len(rows):
        turn = func.row_number().over(partition_by=Waiting.owner, order_by=by_age)
        others = calls.where(Waiting.owner != person.owner).order_by(turn, Waiting.size)
        rows += session.execute(others.limit(room))
    return rows


def waiting_for(
    services: CallServices,
    person: Person,
    limit: int | None = None,
    after: Place | None = None,
    most_chars: int | None = None,
) -> tuple[list[Call], bool]:
    """The calls that this person can approve now, oldest first, and whether more follow.

    A page ends at `limit` calls, or with the call that brings it to `most_chars`.
    """
    listing = _SIZES.where(waits_for(services, person, after, limit and limit + 1))
    with services.store.read() as session:
        rows = session.execute(listing.order_by(*OLDEST_FIRST).limit(limit and limit + 1)).all()
        ids, chars = [], 0
        for call_id, size in rows[:limit]:
            ids.append(call_id)
            if most_chars and (chars := chars + size) >= most_chars:
                break
        page = select(Call).join(Waiting).where(Waiting.id.in_(ids)).order_by(*OLDEST_FIRST)
        return list(session.scalars(page)), len(rows) > len(ids)


def find(services: CallServices, person: Person, call_id: str) -> Call:
    """A call that this person asked for, is asked about, or has decided on."""
    with services.store.read() as session:
        call = stored_call(session, call_id)
    if not may_see(services, person, call):
        raise Missing(NO_SUCH_CALL)
    return call


def may_see(services: CallServices, person: Person, call: Call) -> bool:
    return not person.is_visitor and (
        may_overrule(person, call)
        or takes_part(services, person, call)
        or _undoes_theirs(services, person, call)
    )


def takes_part(services: CallServices, person: Person, call: Call) -> bool:
    """Whether they asked for it, are asked about it or have decided on it, and not only oversee."""
    if person.is_visitor:
        return False
    decided = person.owner == call.owner and any(d.user_id == person.id for d in call.decisions)
    return (
        decided
        or is_requester(person, call)
        or has_triggered(person, call)
        or bool(roles_held(services, person, Subject.of(call), call.consent.roles))
    )


def _undoes_theirs(services: CallServices, person: Person, call: Call) -> bool:
    if not call.undoes or person.owner != call.owner:
        return False
    with services.store.peek() as session:
        requester = session.scalar(select(Undo.user_id).filter_by(call_id=call.undoes))
    return person.is_admin or requester == person.id


def _named_by_host(services: CallServices, person: Person, call: Subject, role: str) -> bool:
    if services.host.can_decide is None:
        return False
    try:
        return (
            services.host.can_decide(person.user, replace(call.info(), approvers=(role,))) is True
        )
    except Exception:
        log.exception("call=%s can_decide raised, which counts as no", call.id)
        return False

"""Calls that have no chat: from the API, from Python and from agents over MCP."""

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Executable, bindparam, delete, func, inspect, select, update
from sqlalchemy.orm import Session, joinedload

from envoy_flask import exact_json
from envoy_flask.calls import intake, lapses, running
from envoy_flask.calls.applying import Cause, apply
from envoy_flask.calls.approvals import NO_SUCH_CALL
from envoy_flask.calls.services import CallServices
from envoy_flask.db import core_rows
from envoy_flask.db.owner_config import REVISION
from envoy_flask.db.states import OUTCOMES, STATUS_OF
from envoy_flask.db.store import advisory_lock
from envoy_flask.db.tables.attachment import Attachment, erase_attachments
from envoy_flask.db.tables.call import Call, Decision
from envoy_flask.db.tables.call_values import UndoState
from envoy_flask.db.tables.caller import HEIR_PREFIX, family_of
from envoy_flask.db.tables.chat import Message
from envoy_flask.db.tables.direct import DirectCaller
from envoy_flask.db.tables.idempotency import IdempotencyKey, Repeated, digest
from envoy_flask.db.tables.token import Token
from envoy_flask.db.tables.undo import Undo
from envoy_flask.db.tables.waiting import unlisting
from envoy_flask.db.transactions import Transaction
from envoy_flask.errors import BadInput, Conflict, LimitReached, Missing, NotAllowed
from envoy_flask.events import Event
from envoy_flask.live.following import TurnReaders
from envoy_flask.person import Person
from envoy_flask.providers.messages import CallRequest
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.gate import UNSEEN
from envoy_flask.tools.running import Outcome

PREFIX = "direct"
SAME_CALL_FOR = timedelta(minutes=10)
_POLL_SECONDS = 0.5
_GONE = Outcome.error("declined", "declined", "Its requester is gone.")
_CONVERSATION_CHARS = 255
_ERASED_AT_ONCE = 1000
# Built once: a client asks these several times a call, and building one costs more than running it.
_BY_ID = Call.id == bindparam("call")
_WHOLE = select(Call).where(_BY_ID).options(joinedload(Call.decisions), joinedload(Call.files))
_STATE, _OUTPUT = select(Call.state).where(_BY_ID), select(Call.output).where(_BY_ID)
_CALLER = REVISION.add_columns(DirectCaller.__table__).outerjoin(
    DirectCaller.__table__, DirectCaller.__table__.c.id == bindparam("caller")
)
_IS_OPEN = Call.has_status("pending", "queued", "running")
_OF_FAMILY = DirectCaller.calls_of(bindparam("owner"), bindparam("family"))
_COUNT_OPEN = select(func.count()).where(_OF_FAMILY, _IS_OPEN)
_OF_AGENT = _WHOLE.join(DirectCaller, DirectCaller.id == Call.direct_id).where(
    DirectCaller.token_id == bindparam("agent")
)


class DirectTransaction(Transaction):
    table, missing = DirectCaller, NO_SUCH_CALL

    def touch(self, row: Message | Call) -> None:
        """An agent may wait for dozens of calls at once, so each has hints of its own."""
        super().touch(row)
        self.hints.add(("chat", str(row.id)))

    def advance(self) -> None:
        """Whether a call can be undone again is decided in the commit that moves its undo."""
        for call in self.moved:
            if call.undoes and (plan := self.session.get(Undo, call.undoes, with_for_update=True)):
                plan.state = UndoState(call.id, call.status, call.origin.is_edited)
                plan.is_news = True
                if call.status in ("ok", "unknown"):
                    plan.arguments = None


@dataclass(frozen=True)
class Made:
    call_id: str
    is_repeat: bool = False
    tool: Tool | None = None
    """Known for a new call, unless no tool has its name."""
    ending: running.Ending | None = None
    """Where it was given a thread of this process at once."""


@dataclass(frozen=True)
class Conversation:
    """Whose `ctx.state` a call gets. Only a digest of it is stored."""

    name: str
    is_session: bool = False
    """A client's connection, which it may replace with another before it sends a call again."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not 0 < len(self.name) <= _CONVERSATION_CHARS:
            problem = f"A conversation is named by text of 1 to {_CONVERSATION_CHARS} characters."
            raise BadInput(problem, field="conversation")

    @classmethod
    def named(cls, name: str | None) -> "Conversation | None":
        return None if name is None else cls(name)


@contextmanager
def caller_for(
    services: CallServices,
    person: Person,
    toolset: str,
    agent: Token | None = None,
    conversation: Conversation | None = None,
) -> Iterator[DirectCaller]:
    """For a short block, which reads the configuration only once.

    A new caller is not stored until it makes a call.
    """
    with admitted_caller(services, person, toolset, agent, conversation) as caller:
        admit(services, person, toolset, agent)
        yield caller


def admit(services: CallServices, person: Person, toolset: str, agent: Token | None) -> None:
    if agent and toolset not in (agent.toolsets or ()):
        raise NotAllowed(f"This token is not for the toolset {toolset!r}.")
    services.catalog.plan_calls(person, toolset)


@contextmanager
def admitted_caller(
    services: CallServices,
    person: Person,
    toolset: str,
    agent: Token | None = None,
    conversation: Conversation | None = None,
) -> Iterator[DirectCaller]:
    """As `caller_for`, for a person whose way to the toolset has been checked."""
    key = f"{PREFIX}-{digest(person.owner, person.id, toolset, agent and agent.id)[:32]}"
    if conversation:
        key += f".{digest(key, conversation.name, conversation.is_session)[:24]}"
    with services.store.glance() as connection:
        config_revision, *columns = connection.execute(_CALLER, {"caller": key}).one()
        config = services.store.configs.current(connection, person.owner, config_revision)
    caller = core_rows.loaded(DirectCaller, columns) if any(columns) else None
    if caller is None:
        caller = DirectCaller(
            id=key, owner=person.owner, user_id=person.id, toolset=toolset, plugin_state={}
        )
        if agent:
            caller.token_id, caller.via = agent.id, f"The agent {agent.label}"
            caller.mark = None if agent.trusted else UNSEEN
    elif caller.user_name != person.name:
        with services.store.write() as session:
            session.execute(update(DirectCaller).filter_by(id=key).values(user_name=person.name))
    caller.user_name = person.name
    with services.store.pinning(person.owner, config):
        yield caller


def make(
    services: CallServices,
    caller: DirectCaller,
    tool: str,
    arguments: Any,
    *,
    key: str | None = None,
    resends: bool = False,
    token: Token | None = None,
    conversation: Conversation | None = None,
) -> Made:
    """`resends`: the client may send a request again with no key, so calls are compared.

    `token` is the one that the request came with. The call waits no longer than that lasts.
    """
    whose = ["call", caller.owner, caller.user_id, caller.token_id]
    once = IdempotencyKey.of(
        key, whose, [caller.id if conversation else caller.toolset, tool, arguments]
    )
    if once:
        with services.store.read() as session:
            if earlier := once.earlier(session):
                return Made(earlier, is_repeat=True)
    (new,) = intake.gather_all(
        services, caller, [CallRequest("", tool, exact_json.dumps(arguments))]
    )
    # As sent and as validated: a default may differ each time, and a model may spell 40 as "40".
    forms = [arguments, new.arguments or arguments] if resends else []
    scopes: list[list[Any]] = [[*whose, caller.id]] if conversation else []
    if conversation is None or conversation.is_session:
        # With another session's state, the same arguments may mean another customer's order.
        scopes.append([*whose, caller.plugin_state.get(new.columns.get("plugin", "")) or {}])
    twins = [
        IdempotencyKey(each)
        for scope in scopes
        for each in sorted({digest(scope, tool, form) for form in forms})
    ]
    store_if_new(services, caller)
    try:
        with (
            services.turnstiles.passing(family_of(caller.id)),
            running.head_start(services, caller, new) as (claim, ending),
            services.locked(caller.id) as tx,
        ):
            if once and (earlier := once.claim(tx.session)):
                raise Repeated(earlier)
            firsts = [made for twin in twins if (made := twin.claim(tx.session))]
            if not once and (ran := _twin_that_ran(tx, firsts, conversation)):
                new = new.repeating(ran)
            require_room(tx)
            # Only now, since the request may have waited long for its body or for its turn.
            if token and (denial := lapses.token_denial(tx.session.connection(), token.id)):
                new = new.without_access(denial)
            call = intake.store(tx, new, claim, position=0, token_id=token and token.id)
            is_worth_keeping = call.access == "write" or call.status == "pending"
            if once:
                once.keep(tx.session, call.id)
            for each in twins * is_worth_keeping:
                each.keep(tx.session, call.id)
    except Repeated as repeated:
        return Made(repeated.made, is_repeat=True)
    return Made(call.id, tool=new.gathered.tool if new.gathered else None, ending=ending)


def store_if_new(services: CallServices, caller: DirectCaller) -> None:
    if inspect(caller).transient:
        with services.store.write() as session:
            advisory_lock(session, caller.id)
            if session.get(DirectCaller, caller.id) is None:
                session.merge(caller)


def _twin_that_ran(
    tx: Transaction, firsts: Sequence[str], conversation: Conversation | None
) -> str | None:
    """Raises `Repeated` for a resend. After other writes, as in open, closed, open, the call may
    be meant: the earlier one is then returned, for a person to judge.
    """
    ran = None
    for call_id in firsts:
        first = tx.session.get(Call, call_id)
        if first and first.status in ("failed", "denied"):
            # It did nothing, but the write that it repeated still counts.
            first = tx.session.get(Call, first.origin.repeats) if first.origin.repeats else None
        if first is None:
            continue
        lasts = SAME_CALL_FOR if first.access == "write" else timedelta()
        if first.finished_at and tx.now >= first.finished_at + lasts:
            continue
        if first.status != "ok" or not _has_written_since(tx, first, conversation):
            raise Repeated(first.id)
        ran = first.id
    return ran


def _has_written_since(tx: Transaction, first: Call, conversation: Conversation | None) -> bool:
    is_named = conversation and not conversation.is_session
    others = select(Call.id).where(
        # Not `==`, for which the database would walk through the conversation's whole history.
        Call.direct_id.startswith(tx.caller.id) if is_named else tx.caller.its_calls,
        Call.direct_id.is_not(None),
        Call.id != first.id,
        Call.access == "write",
        ~Call.has_status("failed", "denied", "declined"),
        (Call.created_at >= first.created_at) | (Call.finished_at >= first.started_at),
    )
    # Each such call is in one of these two stretches of the index. The margin allows for a clock
    # that was set back.
    lately = Call.finished_at >= first.created_at - SAME_CALL_FOR, Call.finished_at.is_(None)
    return any(tx.session.scalar(others.where(when).limit(1)) for when in lately)


def require_room(tx: Transaction) -> None:
    # Conversations share the limit, and each has its own lock.
    family, limit = family_of(tx.caller.id), tx.settings.max_open_calls
    advisory_lock(tx.session, f"room:{family}")
    whose = {"owner": tx.caller.owner, "family": family}
    if tx.session.connection().execute(_COUNT_OPEN, whose).scalar_one() >= limit:
        raise LimitReached(f"{limit} calls are open, which is the limit (ENVOY_MAX_OPEN_CALLS).")


def read(services: CallServices, call_id: str, agent: Token | None = None) -> Call:
    """With its files. For an agent, only a call of its own."""
    query, whose = (_OF_AGENT, {"agent": agent.id}) if agent else (_WHOLE, {})
    with services.store.peek() as session:
        call = session.scalars(query, {"call": call_id, **whose}).unique().one_or_none()
    if call is None:
        raise Missing(NO_SUCH_CALL)
    return call


def status_of(services: CallServices, call_id: str) -> str:
    return STATUS_OF[_column(services, _STATE, call_id)]


def result_of(services: CallServices, call_id: str) -> Any:
    return _column(services, _OUTPUT, call_id).result


def _column(services: CallServices, query: Executable, call_id: str) -> Any:
    with services.store.glance() as connection:
        row = connection.execute(query, {"call": call_id}).first()
    if row is None:
        raise Missing(NO_SUCH_CALL)
    return row[0]


def watch(
    services: CallServices,
    turn_readers: TurnReaders,
    call_id: str,
    seconds: float,
    chat_id: str | None = None,
) -> Generator[str, None, None]:
    """Yield the call's status whenever it may have changed, until it settles or the time is up."""
    give_up = time.monotonic() + seconds
    with turn_readers.listening(chat_id or call_id) as changed:
        while True:
            yield (status := status_of(services, call_id))
            if status in OUTCOMES or (left := give_up - time.monotonic()) <= 0:
                return
            changed.wait(min(left, _POLL_SECONDS))
            changed.clear()


def recent(services: CallServices, agent: Token, limit: int) -> Sequence[Call]:
    callers = select(DirectCaller.id).where(DirectCaller.token_id == agent.id)
    newest = select(Call).where(Call.direct_id.in_(callers)).order_by(Call.created_at.desc())
    with services.store.read() as session:
        return session.scalars(newest.limit(limit)).all()


def erase_calls(session: Session, which: ColumnElement[bool]) -> None:
    """Ledger rows stay."""
    calls = select(Call.id).where(which)
    erase_attachments(session, Attachment.call_id.in_(calls))
    for statement in (
        delete(Decision).where(Decision.call_id.in_(calls)),
        *unlisting(calls),
        delete(Call).where(which),
    ):
        session.execute(statement.execution_options(synchronize_session=False))


def erase_callers(session: Session, which: ColumnElement[bool], now: datetime) -> list[Event]:
    """Plugins know a caller's id as `ctx.chat_id`. The events have them delete what they keep."""
    gone = delete(DirectCaller).where(which).returning(DirectCaller.id, DirectCaller.owner)
    return [
        Event("chat.deleted", now, key, owner)
        for key, owner in session.execute(gone)
        if not key.startswith(HEIR_PREFIX)
    ]


def erase_callers_of(services: CallServices, user_id: str) -> None:
    """What waits is declined first. Raises `Conflict` while a call still runs."""
    with services.store.read() as session:
        keys = session.scalars(select(DirectCaller.id).filter_by(user_id=user_id)).all()
    for key in keys:
        while _erase_batch(services, key):
            services.store.give_way()


def _erase_batch(services: CallServices, key: str) -> bool:
    """Whether more is left. The caller goes with its last calls."""
    # Not by `direct_id` alone, whose index would lead through the caller's whole history.
    its_own = select(Call).where(func.coalesce(Call.chat_id, Call.direct_id) == key)
    some = select(Call.id).filter_by(direct_id=key).limit(_ERASED_AT_ONCE)
    with services.locked(key) as tx:
        calls = tx.session.scalars(its_own.where(_IS_OPEN)).all()
        for call in calls:
            if call.status in ("pending", "queued"):
                apply(tx, call, _GONE, Cause(rule="stop"))
        if not any(call.status == "running" for call in calls):
            tx.session.flush()
            ids = tx.session.scalars(some).all()
            erase_calls(tx.session, Call.id.in_(ids))
            if not (is_more_left := len(ids) == _ERASED_AT_ONCE):
                for event in erase_callers(tx.session, DirectCaller.id == key, tx.now):
                    tx.announce(event)
            return is_more_left
    raise Conflict("A call of theirs is still running. Try again once it has ended.")

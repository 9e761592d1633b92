"""The record of an automation's runs: how each ended, and who may open it."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Select, delete, exists, func, or_, select, text
from sqlalchemy.orm import Session

from envoy_flask.db.tables.automation import MOST_FAILURES, Automation, Run
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.change import hold_history
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.person import Person

MOST_LISTED = 200
_FAILURES = {"failed": "failed", "denied": "was denied", "unknown": "has an unknown outcome"}
HAS_GONE_ON = exists().where(Message.chat_id == Chat.id, Message.turn > 1)
# The recorded outcome cannot tell, since a run that has ended may be retried.
IS_UNDER_WAY = (Chat.state != "idle") & ~HAS_GONE_ON


@dataclass(frozen=True)
class Listed:
    run: Run
    chat: Chat | None
    calls: dict[str, int]
    """How many of its calls have each status."""
    is_under_way: bool
    may_open: bool
    may_stop: bool

    @property
    def outcome(self) -> str:
        if self.chat and self.is_under_way:
            return "waiting" if self.chat.state == "waiting" else "running"
        return self.run.outcome or "stopped"

    @property
    def error(self) -> str | None:
        return None if self.is_under_way else self.run.error


def title(automation: str | None, number: int) -> str:
    return f"{automation}, run {number}"


def begin(session: Session, automation: Automation, trigger: str, chat_id: str | None) -> Run:
    """`automation` must be locked."""
    its = {"owner": automation.owner, "automation": automation.key}
    number = (session.scalar(select(func.max(Run.number)).filter_by(**its)) or 0) + 1
    # A record goes once it is too old to be listed, and has no chat to give access to.
    unused = (Run.number <= number - MOST_LISTED, ~exists().where(Chat.id == Run.chat_id))
    session.execute(delete(Run).filter_by(**its).where(*unused))
    session.add(run := Run(**its, number=number, trigger=trigger, chat_id=chat_id))
    return run


def end(session: Session, chat: Chat, last_step: Message) -> None:
    """Record how the first turn of a run's chat ended."""
    outcome, error = ("stopped", None) if chat.stopping else _judge(session, last_step)
    if outcome == "failed":
        hold_history(session, chat.owner)
    automation = session.get(Automation, (chat.owner, chat.automation), with_for_update=True)
    run = session.scalar(select(Run).filter_by(chat_id=chat.id))
    if automation and run:
        settle(session, automation, run, outcome, error)


def settle(
    session: Session, automation: Automation, run: Run, outcome: str, error: str | None
) -> None:
    """A run that is retried and fails again counts once. A person's no counts neither way."""
    if outcome == "finished":
        automation.failures = 0
    elif outcome == "failed" and run.outcome != "failed":
        automation.failures += 1
        if automation.failures >= MOST_FAILURES and not automation.paused:
            reason = f"{automation.failures} runs failed in a row. The last said: {error}"
            automation.pause(session, reason)
    run.outcome, run.error = outcome, error


def _judge(session: Session, last_step: Message) -> tuple[str, str | None]:
    """A model may get past a failed read, or a failed write that it then makes after all."""
    if last_step.error:
        return "failed", last_step.error
    steps = select(Message.id).filter_by(chat_id=last_step.chat_id, turn=1)
    made = select(Call).where(Call.message_id.in_(steps)).order_by(Call.message_id, Call.position)
    calls = session.scalars(made).all()
    if worked := {call.tool: call.message_id or 0 for call in calls if call.status == "ok"}:
        calls = [
            call
            for call in calls
            if call.access != "read"
            and (call.status == "unknown" or (call.message_id or 0) >= worked.get(call.tool, 0))
        ]
    for call in calls:
        if call.status in _FAILURES:
            return "failed", f"Its call of {call.tool[:100]} {_FAILURES[call.status]}."
    return "declined" if any(call.status == "declined" for call in calls) else "finished", None


def managed_by(person: Person) -> ColumnElement[bool]:
    """The chats of runs that an admin started, or whose automation now runs as them."""
    if not person.is_admin:
        return Chat.id.in_(())
    theirs = select(Automation.key).filter_by(owner=person.owner, user_id=person.id)
    recorded = Chat.id.in_(_chat_ids(person))
    return recorded & or_(Chat.triggered_by == person.id, Chat.automation.in_(theirs))


def readable_by(session: Session, person: Person) -> ColumnElement[bool]:
    automations = select(Automation.key, Automation.share).filter_by(owner=person.owner)
    keys = [key for key, roles in session.execute(automations) if person.roles.intersection(roles)]
    return or_(Chat.id.in_(_chat_ids(person).where(Run.automation.in_(keys))), managed_by(person))


def _chat_ids(person: Person) -> Select[str | None]:
    return select(Run.chat_id).filter_by(owner=person.owner)


def latest(session: Session, person: Person, key: str, limit: int) -> Sequence[Listed]:
    own = Chat.of(person)
    may_open, may_stop = or_(own, readable_by(session, person)), or_(own, managed_by(person))
    found = session.execute(
        select(Run, Chat, IS_UNDER_WAY, may_open, may_stop & IS_UNDER_WAY)
        .select_from(Run)
        .outerjoin(Chat, Chat.id == Run.chat_id)
        .where(Run.owner == person.owner, Run.automation == key)
        .order_by(Run.number.desc())
        .limit(limit)
    ).all()
    ids = [chat.id for _, chat, *_ in found if chat]
    steps = select(Message.id).where(Message.chat_id.in_(ids), Message.turn == 1)
    counted = select(Call.chat_id, Call.status, func.count()).where(Call.message_id.in_(steps))
    calls: dict[str | None, dict[str, int]] = {}
    for chat_id, status, count in session.execute(counted.group_by(Call.chat_id, text("status"))):
        calls.setdefault(chat_id, {})[status] = count
    return [
        Listed(run, chat, calls.get(run.chat_id, {}), bool(under_way), bool(opens), bool(stops))
        for run, chat, under_way, opens, stops in found
    ]

"""Moving a turn along: queueing steps, ending them, and working out what the chat does next."""

import logging

from sqlalchemy import bindparam, select

from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Message
from envoy_flask.db.transactions import Change
from envoy_flask.events import Event
from envoy_flask.jobs.job import Job
from envoy_flask.providers.messages import Usage
from envoy_flask.providers.window import estimate_text_tokens
from envoy_flask.usage import charging

log = logging.getLogger(__name__)

SECOND_CHANCES = 2

_CALLS_OF_STEP = select(Call).where(Call.message_id == bindparam("step")).order_by(Call.position)


def add_step(change: Change, turn: int, step: int) -> None:
    message = Message(
        chat_id=change.chat.id,
        turn=turn,
        step=step,
        role="assistant",
        status="queued",
        model=change.chat.model,
    )
    change.session.add(message)
    change.touch(message)
    change.session.flush()
    _hand_out(change, message)


def repeat_step(change: Change, message: Message) -> None:
    """Have the model asked again, from a blank page."""
    start_over(change, message)
    message.end_lease()
    message.status, message.model = "queued", change.chat.model
    message.error = message.error_kind = message.finished_at = None
    _hand_out(change, message)


def start_over(change: Change, message: Message) -> None:
    message.attempt += 1
    message.text = message.reasoning = ""
    message.provider_calls = []
    message.activity = None
    message.input_estimate = 0
    change.touch(message)


def _hand_out(change: Change, message: Message) -> None:
    change.jobs.append(Job.for_step(message))
    if change.chat.state == "idle":
        _announce_turn(change, "turn.started")
    change.chat.state = "responding"
    change.chat.active_at = change.now


def charge(change: Change, message: Message, reported: Usage | None, *, free: bool = False) -> None:
    """Count the tokens of the message's present attempt, by estimate if none were reported."""
    if reported or message.input_estimate:
        written = estimate_text_tokens(message.text + message.reasoning)
        counted = reported or Usage(message.input_estimate, written)
        charging.record(
            change.session, change.chat, message, counted, estimated=not reported, free=free
        )
    message.input_estimate = 0


def end_step(change: Change, message: Message, status: str) -> None:
    message.status, message.finished_at, message.activity = status, change.now, None
    message.end_lease()
    change.touch(message)
    change.chat.active_at = change.now
    log.info("chat=%s step=%s %s", message.chat_id, message.id, message.error_kind or status)
    advance(change, message.id)


def fail_step(change: Change, message: Message, kind: str, error: str) -> None:
    message.error_kind, message.error = kind, error
    end_step(change, message, "failed")


def step_broke_off(change: Change, message: Message) -> None:
    """Its process died or lost the database. That may be the step's own doing, so not for ever."""
    message.deaths += 1
    if change.chat.stopping:
        end_step(change, message, "stopped")
    elif message.deaths <= SECOND_CHANCES:
        repeat_step(change, message)
    else:
        error = f"The process that was writing this reply broke off {message.deaths} times."
        fail_step(change, message, "crashed", error)


def advance(change: Change, message_id: int) -> None:
    """Work out the chat's state from its last step, which has ended, and start the next if due.

    Under the chat's lock exactly one change sees the last call settle, so that happens once.
    """
    chat, session = change.chat, change.session
    calls = session.scalars(_CALLS_OF_STEP, {"step": message_id}).all()
    if unsettled := [call for call in calls if not call.is_settled]:
        _release_serial_calls(change, unsettled)
        chat.state = "responding" if any(map(_needs_no_one, unsettled)) else "waiting"
        return

    message = session.get_one(Message, message_id)
    if message.status == "done" and (calls or message.stop_reason == "pause") and not chat.stopping:
        limit = change.rt.settings.max_steps
        if message.step < limit:
            add_step(change, message.turn, message.step + 1)
            return
        message.error_kind = "step_limit"
        message.error = f"This turn reached its step limit of {limit} (ENVOY_MAX_STEPS)."
        change.touch(message)
    chat.state, chat.stopping = "idle", False
    _announce_turn(change, "turn.finished", message.error)


def _needs_no_one(call: Call) -> bool:
    if call.status == "running":
        return not call.on_client
    return call.status == "queued" and not call.held


def _release_serial_calls(change: Change, unsettled: list[Call]) -> None:
    ahead: set[str] = set()
    for call in unsettled:
        if call.held and call.tool not in ahead:
            call.held = False
            change.touch(call)
            if call.status == "queued":
                change.jobs.append(Job.for_call(call))
        ahead.add(call.tool)


def _announce_turn(change: Change, kind: str, reason: str | None = None) -> None:
    chat = change.chat
    url = change.rt.link(f"/chats/{chat.id}")
    change.announce(Event(kind, change.now, chat.id, chat.owner, reason=reason, url=url))

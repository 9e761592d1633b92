"""Moving a turn along: queueing steps, ending them, and working out what the chat does next."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from sqlalchemy import select

from envoy_flask import tracing
from envoy_flask.calls.applying import Detach, apply
from envoy_flask.chats import runs
from envoy_flask.chats.transcript import last_message
from envoy_flask.db import core_rows
from envoy_flask.db.states import OUTCOMES, STATUS_OF, CallState, ChatState, StepState
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.call_values import LaterNote, NoteKind
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.db.tables.webhook import Delivery
from envoy_flask.db.transactions import Transaction
from envoy_flask.events import Event
from envoy_flask.jobs.job import MAX_RESTARTS
from envoy_flask.providers.messages import Usage
from envoy_flask.providers.window import estimate_text_tokens
from envoy_flask.usage import charging

log = logging.getLogger(__name__)

NO_SUCH_CHAT = "There is no such chat."
ENDED = "approval.ended"
"""The type of the email that tells a requester how their detached call ended."""


class ChatTransaction(Transaction):
    table, missing = Chat, NO_SUCH_CHAT

    @property
    def chat(self) -> Chat:
        return cast(Chat, self.caller)

    def message(self, message_id: int) -> Message | None:
        """One of this chat's that the transaction has not loaded yet. Changes to it are stored."""
        message = core_rows.find_row(self.session.connection(), Message, message_id)
        # SQLite gives the id of a step that was rolled back to the next, which may be anyone's.
        if message is None or message.chat_id != self.chat.id:
            return None
        self.track(message)
        return message

    def add_message(self, message: Message) -> None:
        """It has its id at once, with no flush. Later changes to it are stored."""
        self.touch(message)
        core_rows.insert(self.session.connection(), message)
        self.track(message)

    def advance(self) -> None:
        """Work out the chat's state from its last step's calls, and start the next step if due.

        Under the chat's lock exactly one change sees the last call settle, so that happens once.
        """
        if detached := [call for call in self.moved if call.followup.is_detached]:
            ended = {call for call in detached if call.is_settled and not call.is_withdrawn}
            for call in ended:
                self._tell_requester(call)
            self.sum_up_detached(has_news=bool(ended) or self.chat.meanwhile == "ended")
        if (step := self._step_to_advance()) and not _waits_for(self, self._states_of(step)):
            _go_on(self, self.session.get_one(Message, step), has_calls=True)

    def _step_to_advance(self) -> int | None:
        if own := [call for call in self.moved if not call.followup.is_detached]:
            return own[0].message_id
        if not self.moved or self.chat.state == "idle":
            return None
        # Only the last step can be waiting, whichever step a detached call came from.
        last = last_message(self.session, self.chat.id)
        return last.id if last and last.status == StepState.DONE else None

    def _states_of(self, step: int) -> Sequence[str]:
        """Those that the turn depends on."""
        if not self.chat.meanwhile:
            return self.session.scalars(select(Call.state).filter_by(message_id=step)).all()
        calls = self.session.scalars(select(Call).filter_by(message_id=step)).all()
        own = [call for call in calls if not call.followup.is_detached]
        for call in own:
            # It keeps its place in line, so the chat has to carry on without it too.
            if call.state == CallState.HELD and any(
                ahead.followup.is_detached
                and ahead.status == "pending"
                and ahead.serial_key == call.serial_key
                and ahead.position < call.position
                for ahead in calls
            ):
                apply(self, call, Detach())
        return [call.state for call in own if not call.followup.is_detached]

    def open_detached(self) -> list[Call]:
        if not self.chat.meanwhile and not self.moved:
            return []
        unsettled = select(Call).where(
            self.chat.its_calls, Call.has_status("pending", "queued", "running")
        )
        calls = self.session.scalars(unsettled.order_by(Call.message_id, Call.position))
        return [call for call in calls if call.followup.is_detached]

    def sum_up_detached(self, *, has_news: bool) -> None:
        calls = self.open_detached()
        if any(call.status == "pending" and not call.awaits_role for call in calls):
            self.chat.meanwhile = "asks"
        else:
            self.chat.meanwhile = "ended" if has_news else "open" if calls else None

    def _tell_requester(self, call: Call) -> None:
        self.chat.active_at = self.now
        if self.settings.smtp_url:
            payload = {"type": ENDED, "calls": [call.id], "data": {}}
            times = {"due_at": self.now, "created_at": self.now}
            self.session.add(Delivery(type=ENDED, payload=payload, recipient=call.user_id, **times))

    def note_state(self, call: Call, is_changed: bool) -> None:
        """Untrusted text in a plugin's state could come back in a trusted result."""
        steered = self.chat.steered_plugins or []
        if call.plugin in steered:
            call.trust = replace(call.trust, is_steered=True)
        elif (
            call.plugin
            and is_changed
            and (call.trust.is_steered or call.trust.returns == "untrusted")
        ):
            self.chat.steered_plugins = [*steered, call.plugin]

    def tell_model(self, call: Call, text: str = "", kind: NoteKind = "text") -> None:
        if last := last_message(self.session, self.chat.id):
            is_yet_to_ask = last.status in (StepState.QUEUED, StepState.FAILED)
            note = LaterNote(last.id - 1 if is_yet_to_ask else last.id, kind, text)
            call.followup = replace(call.followup, later_notes=(*call.followup.later_notes, note))

    def rewind_notes(self) -> None:
        """Once messages are discarded. A step that got one's id again would miss its notes."""
        if (last := last_message(self.session, self.chat.id)) is None:
            return
        for call in self.session.scalars(select(Call).where(self.chat.its_calls)):
            notes = call.followup.later_notes
            if any(note.after > last.id for note in notes):
                notes = tuple(replace(note, after=min(note.after, last.id)) for note in notes)
                call.followup = replace(call.followup, later_notes=notes)

    def page_of(self, call: Call) -> str:
        return super().page_of(call) if call.awaits_role else f"/chats/{call.chat_id}"


def add_step(tx: ChatTransaction, turn: int, step: int) -> Message:
    message = Message(
        chat_id=tx.chat.id,
        turn=turn,
        step=step,
        role="assistant",
        status="queued",
        model=tx.chat.model,
        lane=tx.chat.automation and f"{tx.chat.owner}/{tx.chat.automation}",
    )
    tx.add_message(message)
    _queue(tx, message)
    return message


def repeat_step(tx: ChatTransaction, message: Message) -> None:
    """Have the model asked again, with the text so far dropped."""
    start_over(tx, message)
    message.end_lease()
    message.move(StepState.QUEUED)
    message.model = tx.chat.model
    message.error = message.error_kind = message.finished_at = None
    _queue(tx, message)


def start_over(tx: ChatTransaction, message: Message) -> None:
    message.attempt += 1
    message.text = message.reasoning = ""
    message.provider_calls = []
    message.activity = None
    message.input_estimate = 0
    message.vouched_links = [] if tx.chat.mark else None
    tx.touch(message)


def _queue(tx: ChatTransaction, message: Message) -> None:
    tx.queued.append(message)
    if tx.chat.state == "idle":
        _announce_turn(tx, "turn.started")
        tx.chat.trace = tracing.begin_turn(tx.chat.id, tx.chat.assistant)
    tx.chat.move(ChatState.RESPONDING)


def charge(
    tx: ChatTransaction, message: Message, reported: Usage | None, *, free: bool = False
) -> None:
    """Count the tokens of the message's present attempt, by estimate if none were reported."""
    if reported or message.input_estimate:
        written = estimate_text_tokens(message.text + message.reasoning)
        counted = reported or Usage(message.input_estimate, written)
        charging.record(tx.session, tx.chat, message, counted, estimated=not reported, free=free)
    message.input_estimate = 0


def end_step(tx: ChatTransaction, message: Message, to: StepState) -> None:
    """If it has just stored calls, what follows depends on them, and is left to `advance`."""
    message.move(to)
    message.finished_at, message.activity = tx.now, None
    message.end_lease()
    tx.touch(message)
    log.info("chat=%s step=%s %s", message.chat_id, message.id, message.error_kind or to)
    if not tx.moved:
        _go_on(tx, message, has_calls=False)


def fail_step(tx: ChatTransaction, message: Message, kind: str, error: str) -> None:
    message.error_kind, message.error = kind, error
    end_step(tx, message, StepState.FAILED)


def step_broke_off(tx: ChatTransaction, message: Message) -> None:
    """Its process died or lost the database. The step may be the cause, so retries are limited."""
    message.deaths += 1
    if tx.chat.stopping:
        end_step(tx, message, StepState.STOPPED)
    elif message.deaths <= MAX_RESTARTS:
        repeat_step(tx, message)
    else:
        error = f"The process that was writing this reply broke off {message.deaths} times."
        fail_step(tx, message, "crashed", error)


def _waits_for(tx: ChatTransaction, states: Sequence[str]) -> bool:
    """Whether any of these calls is unsettled. The chat's state then says for what it waits."""
    if unsettled := {state for state in states if STATUS_OF[state] not in OUTCOMES}:
        is_busy = not unsettled.isdisjoint((CallState.QUEUED, CallState.RUNNING))
        # Calls that are all held are behind a detached one that is under way.
        is_busy = is_busy or unsettled == {CallState.HELD}
        tx.chat.move(ChatState.RESPONDING if is_busy else ChatState.WAITING)
    return bool(unsettled)


def _go_on(tx: ChatTransaction, message: Message, *, has_calls: bool) -> None:
    """Queue the step that follows `message`, or end the turn."""
    chat = tx.chat
    is_unfinished = message.status == "done" and (has_calls or message.stop_reason == "pause")
    if is_unfinished and not chat.stopping:
        assistant = tx.config.assistants.get(chat.assistant) if chat.assistant else None
        own = assistant.max_steps if assistant else None
        limit, source = (
            (own, "set by its assistant") if own else (tx.settings.max_steps, "ENVOY_MAX_STEPS")
        )
        if message.step < limit:
            add_step(tx, message.turn, message.step + 1)
            return
        message.error_kind = "step_limit"
        message.error = f"This turn reached its step limit of {limit} ({source})."
        tx.touch(message)
    if chat.automation and message.turn == 1:
        runs.end(tx.session, chat, message)
    chat.move(ChatState.IDLE)
    _announce_turn(tx, "turn.finished", message.error)


def _announce_turn(tx: ChatTransaction, kind: str, reason: str | None = None) -> None:
    chat = tx.chat
    url = tx.link(f"/chats/{chat.id}")
    tx.announce(Event(kind, tx.now, chat.id, chat.owner, reason=reason, url=url))

"""Stop: ends the stream and keeps its text, and declines the turn's calls that have not started."""

import time
from contextlib import suppress
from datetime import datetime

from sqlalchemy import select

from envoy_flask.calls.applying import STOPPED, Cause, apply
from envoy_flask.chats import turns
from envoy_flask.chats.services import ChatServices
from envoy_flask.chats.transcript import last_message
from envoy_flask.db.states import ChatState, StepState
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Message
from envoy_flask.db.transactions import Superseded
from envoy_flask.person import Person
from envoy_flask.usage import charging

_PATIENCE_SECONDS = 2


def stop(
    services: ChatServices,
    person: Person | None,
    chat_id: str,
    idle_since: datetime | None = None,
    *,
    is_theirs: bool = True,
) -> None:
    """On return the chat is idle, unless a call is running. Without a person, Envoy stops it.

    With `is_theirs` off, the caller has checked that the person may stop a colleague's chat.
    """
    with services.locked(chat_id, person if is_theirs else None) as tx:
        step = last_message(tx.session, chat_id)
        if (
            step is None
            or tx.chat.state == "idle"
            or (idle_since and tx.chat.is_used_since(idle_since))
        ):
            return
        tx.chat.move(ChatState.STOPPING)
        tx.hints.add(("stop", chat_id))
        if step.status == "queued":
            turns.end_step(tx, step, StepState.STOPPED)
        elif step.status == "done":
            waiting = select(Call).where(
                Call.message_id == step.id, Call.has_status("pending", "queued")
            )
            for call in tx.session.scalars(waiting.order_by(Call.position)).all():
                if not call.followup.is_detached:
                    apply(tx, call, STOPPED, Cause(person, rule="stop"))
    if step.status == "running":
        _wait_for_end(services, step)


def _wait_for_end(services: ChatServices, step: Message) -> None:
    """The step's job has the newest text, so it ends the step. If it does not, we do."""
    give_up = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < give_up:
        time.sleep(0.02)
        with services.store.peek() as session:
            if session.scalar(select(Message.status).where(Message.id == step.id)) != "running":
                return
    charging.warm_up()
    with suppress(Superseded), services.locked(step.chat_id) as tx:
        message = tx.session.get(Message, step.id)
        if message is None or message.status != "running" or not tx.chat.stopping:
            raise Superseded
        turns.charge(tx, message, None)
        turns.end_step(tx, message, StepState.STOPPED)

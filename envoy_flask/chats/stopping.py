"""Stop: ends the stream and keeps its text, and declines every call that is not yet running."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

from sqlalchemy import select

from envoy_flask.calls import transitions
from envoy_flask.calls.transitions import Cause
from envoy_flask.chats import turns
from envoy_flask.chats.transcript import last_message
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Message
from envoy_flask.db.transactions import Superseded, changing
from envoy_flask.person import Person
from envoy_flask.usage import charging

if TYPE_CHECKING:
    from envoy_flask.runtime import Runtime

_PATIENCE_SECONDS = 2


def stop(rt: "Runtime", person: Person | None, chat_id: str) -> None:
    """On return the chat is idle, unless a call is running. Without a person, Envoy stops it."""
    with changing(rt, chat_id, person) as change:
        step = last_message(change.session, chat_id)
        if step is None or change.chat.state == "idle":
            return
        change.chat.stopping = True
        change.hints.add(("stop", chat_id))
        if step.status == "queued":
            turns.end_step(change, step, "stopped")
        elif step.status == "done":
            waiting = select(Call).where(
                Call.message_id == step.id, Call.status.in_(("pending", "queued"))
            )
            for call in change.session.scalars(waiting.order_by(Call.position)).all():
                transitions.decline(change, call, transitions.STOPPED, Cause(person, rule="stop"))
            turns.advance(change, step.id)
    if step.status == "running":
        _see_it_end(rt, step)


def _see_it_end(rt: "Runtime", step: Message) -> None:
    """The step's job has the newest text, so it ends the step. If it does not, we do."""
    give_up = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < give_up:
        time.sleep(0.02)
        with rt.store.read() as session:
            if session.scalar(select(Message.status).where(Message.id == step.id)) != "running":
                return
    charging.warm_up()
    with suppress(Superseded), changing(rt, step.chat_id) as change:
        message = change.session.get(Message, step.id)
        if message is None or message.status != "running" or not change.chat.stopping:
            raise Superseded
        turns.charge(change, message, None)
        turns.end_step(change, message, "stopped")

"""Starting a turn with a person's message, and retrying one that failed."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import and_, bindparam, func, select
from sqlalchemy.orm import Session

from envoy_flask.chats import commands, ratings, step, turns, visitors
from envoy_flask.chats.files import attachments
from envoy_flask.chats.services import ChatServices
from envoy_flask.chats.transcript import last_message
from envoy_flask.chats.turns import ChatTransaction
from envoy_flask.db.store import advisory_lock
from envoy_flask.db.tables.attachment import Attachment
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.db.tables.idempotency import IdempotencyKey, Repeated
from envoy_flask.errors import BadInput, Conflict, LimitReached
from envoy_flask.person import Person
from envoy_flask.providers.messages import Blob

_ARGUMENTS_CHARS = 500
_LAST_TURN = (
    select(Message.turn).filter_by(chat_id=bindparam("chat")).order_by(Message.id.desc()).limit(1)
)
_RESPONDING = select(func.count()).where(
    Chat.state == "responding", Chat.owner == bindparam("owner"), Chat.automation.is_(None)
)
_OF_USER = _RESPONDING.where(Chat.user_id == bindparam("person"))
_OF_VISITOR = _RESPONDING.where(Chat.visitor_id == bindparam("person"))


class Context(NamedTuple):
    """What goes to the model beside a message, and was not typed by its person."""

    text: str = ""
    kind: str | None = None
    """As `Message.context_kind`."""


NO_CONTEXT = Context()


def send(
    services: ChatServices,
    person: Person,
    chat_id: str,
    text: str,
    files: Sequence[Blob] = (),
    context: Context = NO_CONTEXT,
    key: str | None = None,
    encodings: Mapping[int, str] | None = None,
) -> None:
    """A message that comes again under the same `key` is not added twice."""
    chat = _usable_chat(services, person, chat_id)
    text = text.replace("\r\n", "\n")
    contents = [(file.name, hashlib.sha256(file.data).hexdigest()) for file in files]
    once = IdempotencyKey.of(key, ["message", chat_id], [text, contents])
    check_message(services, person, text, files, context)
    choice = commands.model_for(services, chat.owner, chat.model, chat.toolset)
    files = attachments.accept(files, choice.model, services.settings, encodings)

    with (
        suppress(Repeated),
        step.head_start(services, choice) as claim,
        services.locked(chat_id, person) as tx,
    ):
        if once and once.claim(tx.session):
            raise Repeated(chat_id)
        _require_room(tx, person)
        claim(tx, start_turn(tx, text, files, context))
        if once:
            once.keep(tx.session, chat_id)


def start_turn(tx: ChatTransaction, text: str, files: Sequence[Blob], context: Context) -> Message:
    """Returns its first step."""
    chat = tx.chat
    last_turn = tx.session.connection().scalar(_LAST_TURN, {"chat": chat.id})
    turn = max(last_turn or 0, chat.last_deleted_turn) + 1
    message = Message(chat_id=chat.id, turn=turn, role="user", text=text)
    message.context, message.context_kind = context
    tx.add_message(message)
    tx.session.add_all(
        Attachment.of(file, position, chat_id=chat.id, message_id=message.id)
        for position, file in enumerate(files)
    )
    chat.title = chat.title or commands.title_from(text.strip() or files[0].name)
    if chat.meanwhile:
        tx.sum_up_detached(has_news=False)
    return turns.add_step(tx, message.turn, 1)


def check_message(
    services: ChatServices, person: Person, text: str, files: Sequence[Blob], context: Context
) -> None:
    """Refuse a message that none of this person's chats would take."""
    if person.is_visitor:
        visitors.check_message(services.settings, text, files)
    commands.check_length(services.settings, "The message is", text + context.text)
    if not text.strip() and not files:
        raise BadInput("Write a message first.", field="text")


def retry(services: ChatServices, person: Person, chat_id: str) -> None:
    """Ask the model again where the turn broke off. Calls that ran keep their results."""
    _usable_chat(services, person, chat_id)
    with services.locked(chat_id, person) as tx:
        _require_room(tx, person)
        last = last_message(tx.session, chat_id)
        if last is None or last.error is None:
            raise Conflict("There is nothing to retry: the last reply did not fail.")
        if last.status == "failed":
            last.deaths = 0
            turns.repeat_step(tx, last)
        else:
            last.error = last.error_kind = None
            tx.touch(last)
            turns.add_step(tx, last.turn, 1)


def answer_again(
    services: ChatServices, person: Person, chat_id: str, turn: int, text: str | None = None
) -> None:
    """Discard the reply to the last message, which `text` may replace. What its calls did stays."""
    _usable_chat(services, person, chat_id)
    with services.locked(chat_id, person) as tx:
        _require_room(tx, person)
        last = last_message(tx.session, chat_id)
        if last is None or last.turn != turn:
            raise Conflict("Only the last message can be edited or answered again.")
        of_turn = and_(Message.chat_id == chat_id, Message.turn == turn)
        message = tx.session.scalars(select(Message).where(of_turn, Message.role == "user")).one()
        if text is not None and message.is_copy:
            raise Conflict("This message is a colleague's. Write a new one.")
        message.done_before = writes_of(tx.session, message) or None
        with commands.retitling(tx):
            if text is not None:
                check_message(services, person, text, (), NO_CONTEXT)
                message.text = text.replace("\r\n", "\n")
            commands.discard(tx, and_(of_turn, Message.role == "assistant"))
        if text is not None and tx.chat.automation and turn == 1:
            # The first turn is the run, which others may read. These words are the person's own.
            message.turn = max(turn, tx.chat.last_deleted_turn) + 1
            ratings.follow_turn(tx, turn, message.turn)
        tx.touch(message)
        turns.add_step(tx, message.turn, 1)


def writes_of(session: Session, message: Message) -> list[str]:
    """The writes that ran, or may have, in any answer to a message, discarded ones included."""
    steps = select(Message.id).filter_by(chat_id=message.chat_id, turn=message.turn)
    ran = select(Call).where(
        Call.message_id.in_(steps), Call.access == "write", Call.has_status("ok", "unknown")
    )
    return (message.done_before or []) + [
        f"{call.tool} {json.dumps(call.shown_arguments, ensure_ascii=False)[:_ARGUMENTS_CHARS]}"
        for call in session.scalars(ran.order_by(Call.message_id, Call.position))
        if not call.followup.resolution or call.followup.resolution.happened
    ]


def _usable_chat(services: ChatServices, person: Person, chat_id: str) -> Chat:
    chat = commands.get(services, person, chat_id)
    if chat.assistant:
        services.catalog.check_assistant(person, chat.assistant)
    return chat


def _require_room(tx: ChatTransaction, person: Person) -> None:
    commands.require_idle(tx.chat)
    advisory_lock(tx.session, f"turns:{person.id}")
    limit = tx.settings.max_turns_per_user
    responding = _OF_VISITOR if person.is_visitor else _OF_USER
    whose = {"owner": person.owner, "person": person.id}
    if tx.session.connection().execute(responding, whose).scalar_one() >= limit:
        raise LimitReached(
            f"You have {limit} replies under way, which is the limit (ENVOY_MAX_TURNS_PER_USER). "
            "Wait for one to end."
        )

"""Starting, finding, renaming and deleting chats."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, and_, exists, select

from envoy_flask.calls import orphans
from envoy_flask.calls.applying import Cause, apply
from envoy_flask.catalog.providers.offered import OfferedModel
from envoy_flask.chats import ratings, stopping
from envoy_flask.chats.services import ChatServices
from envoy_flask.chats.transcript import erase_chat, erase_messages
from envoy_flask.chats.turns import NO_SUCH_CHAT, ChatTransaction
from envoy_flask.config import Settings
from envoy_flask.db.core_rows import find_row
from envoy_flask.db.states import CallState
from envoy_flask.db.tables.attachment import Attachment
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.errors import BadInput, Conflict, Missing, NotAllowed, TooLarge
from envoy_flask.events import Event
from envoy_flask.person import Person
from envoy_flask.tools.running import Outcome

Origin = Literal["page", "panel", "api", "python", "automation"]

TITLE_CHARS = 200
_TAKEN_CHARS = 60
_DELETED = Outcome.error("declined", "declined", "Its chat was deleted before this call ran.")


@dataclass(frozen=True)
class NewChat:
    title: str = ""
    toolset: str | None = None
    model: str | None = None
    read_only: bool = False
    prompt: str | None = None
    instructions: str = ""
    assistant: str | None = None


def create(services: ChatServices, person: Person, new: NewChat, origin: Origin) -> Chat:
    chat = planned(services, person, new, origin)
    with services.store.write() as session:
        session.add(chat)
    return chat


def planned(services: ChatServices, person: Person, new: NewChat, origin: Origin) -> Chat:
    """The chat that this person may start, not yet stored."""
    title = _checked_title(new.title)
    check_length(services.settings, "The instructions are", new.instructions)
    plan = services.catalog.plan_chat(
        person,
        toolset=new.toolset or None,
        prompt=new.prompt or None,
        assistant=new.assistant or None,
        model=new.model or None,
        instructions=new.instructions,
    )
    return Chat(
        owner=person.owner,
        user_id=None if person.is_visitor else person.id,
        visitor_id=person.id if person.is_visitor else None,
        user_name=person.name,
        origin=origin,
        title=title,
        model=model_for(services, person.owner, plan.model, plan.toolset).id,
        toolset=plan.toolset,
        assistant=plan.assistant,
        prompt_version_ids=list(plan.prompt_version_ids),
        instructions=new.instructions,
        read_only=new.read_only,
    )


def model_for(
    services: ChatServices, owner: str, model_id: str | None, toolset: str | None
) -> OfferedModel:
    """The named model, or the default, provided that it can serve a chat with this toolset."""
    models = services.catalog.models
    choice = models.find(model_id, owner) if model_id else models.default(owner)
    if choice is None:
        raise BadInput(
            "No model is set up. An operator can add one under Providers, or set ENVOY_MODELS.",
            field="model",
        )
    if toolset and not choice.model.tools:
        raise BadInput(
            f"{choice.label} cannot call tools. Choose another model, or no toolset.", field="model"
        )
    return choice


def get(services: ChatServices, person: Person, chat_id: str) -> Chat:
    with services.store.glance() as connection:
        chat = find_row(connection, Chat, chat_id)
    if chat is None or not chat.belongs_to(person):
        raise Missing(NO_SUCH_CHAT)
    return chat


def rename(services: ChatServices, person: Person, chat_id: str, title: str) -> None:
    with services.locked(chat_id, person) as tx:
        tx.chat.title, tx.chat.titled_by = _checked_title(title), None
        if not tx.chat.title:
            raise BadInput("Give the chat a title.", field="title")


def switch_model(services: ChatServices, person: Person, chat_id: str, model: str) -> None:
    chat = get(services, person, chat_id)
    if person.is_visitor or (chat.assistant and services.catalog.assistants_only(person)):
        raise NotAllowed("This chat's model is chosen by its assistant.")
    choice = model_for(services, chat.owner, model, chat.toolset)
    with services.locked(chat_id, person) as tx:
        require_idle(tx.chat)
        tx.chat.model = choice.id


def delete(services: ChatServices, person: Person, chat_id: str) -> None:
    get(services, person, chat_id)
    if not erase(services, chat_id, person):
        raise Conflict("A call is still running. Delete the chat once it has ended.")


def erase(
    services: ChatServices,
    chat_id: str,
    actor: Person | None = None,
    idle_since: datetime | None = None,
) -> bool:
    """Stop a chat and delete it. False if a call still runs, or it was used after `idle_since`."""
    try:
        stopping.stop(services, actor, chat_id, idle_since)
        with services.locked(chat_id) as tx:
            if tx.chat.state != "idle" or (idle_since and tx.chat.is_used_since(idle_since)):
                return False
            detached = tx.open_detached()
            if any(call.status == "running" for call in detached):
                return False
            for call in reversed(detached):
                apply(tx, call, _DELETED, Cause(actor, rule="stop"))
            # No turn is left to advance, and nobody to tell.
            tx.moved.clear()
            orphans.keep_open_calls(tx)
            erase_chat(tx.session, chat_id)
            tx.announce(Event("chat.deleted", tx.now, chat_id, tx.chat.owner))
    except Missing:
        pass
    return True


def delete_turn(services: ChatServices, person: Person, chat_id: str, turn: int) -> None:
    """Remove a person's message with every step that answered it."""
    of_turn = and_(Message.chat_id == chat_id, Message.turn == turn)
    with services.locked(chat_id, person) as tx:
        require_idle(tx.chat)
        if not 0 < turn < 2**31 or not tx.session.scalar(select(exists().where(of_turn))):
            raise Missing("There is no such turn. It may have been deleted.")
        with retitling(tx):
            discard(tx, of_turn)
        ratings.leave_turn(tx, turn)
        tx.chat.last_deleted_turn = max(tx.chat.last_deleted_turn, turn)


def discard(tx: ChatTransaction, which: ColumnElement[bool]) -> None:
    its_calls = Call.message_id.in_(select(Message.id).where(which))
    if tx.session.scalar(select(exists().where(its_calls, Call.state == CallState.UNKNOWN))):
        # The `unknown` call makes its tool ask first, which guards against a second run.
        raise Conflict("First record what happened to this turn's unknown call.")
    detached = [call.id for call in tx.open_detached()]
    if detached and tx.session.scalar(select(exists().where(its_calls, Call.id.in_(detached)))):
        raise Conflict("A call of this turn is still open. Withdraw it, or let it end first.")
    ratings.store_masks(tx)
    # SQLite uses the ids again.
    for message in tx.session.scalars(select(Message).where(which)).all():
        tx.session.expunge(message)
    erase_messages(tx.session, which)
    tx.rewind_notes()
    tx.chat.cleared_revision = tx.chat.revision
    tx.sum_up_detached(has_news=False)


@contextmanager
def retitling(tx: ChatTransaction) -> Iterator[None]:
    """Update a title that was taken from the first message when that message changes."""
    first = (
        select(Message.text, Attachment.name)
        .outerjoin(Attachment, Attachment.message_id == Message.id)
        .where(Message.chat_id == tx.chat.id)
        .order_by(Message.id, Attachment.position)
        .limit(1)
    )

    def taken() -> str:
        row = tx.session.execute(first).first()
        text = row and (row.text.strip() or row.name)
        return title_from(text) if text else ""

    follows = tx.chat.title == taken()
    yield
    if follows:
        tx.chat.title = taken()


def require_idle(chat: Chat) -> None:
    if chat.state == "waiting":
        raise Conflict("A call is waiting for an answer. Decide on it or press Stop first.")
    if chat.state != "idle":
        raise Conflict("The reply is still being written. Wait for it or press Stop first.")


def check_length(settings: Settings, subject: str, text: str) -> None:
    if len(text) > settings.max_message_chars:
        raise TooLarge(
            f"{subject} {len(text):,} characters long, and the limit is "
            f"{settings.max_message_chars:,} (ENVOY_MAX_MESSAGE_CHARS)."
        )


def _checked_title(title: str) -> str:
    title = " ".join(title.split())
    if len(title) > TITLE_CHARS:
        raise BadInput(f"A title can have {TITLE_CHARS} characters.", field="title")
    return title


def title_from(text: str) -> str:
    line = " ".join(text[:1000].splitlines()[0].lstrip("#>*` ").split()) or text[:_TAKEN_CHARS]
    if len(line) <= _TAKEN_CHARS:
        return line
    # Scripts without spaces are cut anywhere.
    head = line[:_TAKEN_CHARS]
    words = head.rpartition(" ")[0]
    return f"{words if len(words) > _TAKEN_CHARS // 2 else head}…"

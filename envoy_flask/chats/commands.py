"""Starting, finding, renaming and deleting chats."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from sqlalchemy import and_, select

from envoy_flask.catalog.providers.offered import Choice
from envoy_flask.chats import stopping
from envoy_flask.chats.transcript import erase_chat, erase_messages
from envoy_flask.config import Settings
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.db.transactions import NO_SUCH_CHAT, changing
from envoy_flask.errors import BadInput, Conflict, Missing, NotAllowed, TooLarge
from envoy_flask.events import Event
from envoy_flask.person import Person

if TYPE_CHECKING:
    from envoy_flask.runtime import Runtime

Origin = Literal["page", "panel", "api", "python"]

TITLE_CHARS = 200


@dataclass(frozen=True)
class NewChat:
    title: str = ""
    toolset: str | None = None
    model: str | None = None
    read_only: bool = False
    prompt: str | None = None
    instructions: str = ""
    assistant: str | None = None


def create(rt: "Runtime", person: Person, new: NewChat, origin: Origin) -> Chat:
    title = _checked_title(new.title)
    check_length(rt.settings, "The instructions are", new.instructions)
    plan = rt.catalog.plan_chat(
        person,
        toolset=new.toolset or None,
        prompt=new.prompt or None,
        assistant=new.assistant or None,
        model=new.model or None,
        instructions=new.instructions,
    )
    chat = Chat(
        owner=person.owner,
        user_id=None if person.is_visitor else person.id,
        visitor_id=person.id if person.is_visitor else None,
        user_name=person.name,
        origin=origin,
        title=title,
        model=model_for(rt, person.owner, plan.model, plan.toolset).id,
        toolset=plan.toolset,
        assistant=plan.assistant,
        prompt_version_ids=list(plan.prompt_version_ids),
        instructions=new.instructions,
        read_only=new.read_only,
    )
    with rt.store.write() as session:
        session.add(chat)
    return chat


def model_for(rt: "Runtime", owner: str, model_id: str | None, toolset: str | None) -> Choice:
    """The named model, or the default, provided that it can serve a chat with this toolset."""
    choice = rt.models.find(model_id, owner) if model_id else rt.models.default(owner)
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


def get(rt: "Runtime", person: Person, chat_id: str) -> Chat:
    with rt.store.read() as session:
        chat = session.get(Chat, chat_id)
    if chat is None or not chat.belongs_to(person):
        raise Missing(NO_SUCH_CHAT)
    return chat


def rename(rt: "Runtime", person: Person, chat_id: str, title: str) -> None:
    with changing(rt, chat_id, person) as change:
        change.chat.title = _checked_title(title)
        if not change.chat.title:
            raise BadInput("Give the chat a title.", field="title")


def switch_model(rt: "Runtime", person: Person, chat_id: str, model: str) -> None:
    chat = get(rt, person, chat_id)
    if person.is_visitor or (chat.assistant and rt.catalog.assistants_only(person)):
        raise NotAllowed("This chat's model is chosen by its assistant.")
    choice = model_for(rt, chat.owner, model, chat.toolset)
    with changing(rt, chat_id, person) as change:
        require_idle(change.chat)
        change.chat.model = choice.id


def delete(rt: "Runtime", person: Person, chat_id: str) -> None:
    get(rt, person, chat_id)
    if not erase(rt, chat_id, person):
        raise Conflict("A call is still running. Delete the chat once it has ended.")


def erase(rt: "Runtime", chat_id: str, actor: Person | None = None) -> bool:
    """Stop a chat and delete it. False if a running call has yet to get its outcome."""
    try:
        stopping.stop(rt, actor, chat_id)
        with changing(rt, chat_id) as change:
            if change.chat.state != "idle":
                return False
            erase_chat(change.session, chat_id)
            change.announce(Event("chat.deleted", change.now, chat_id, change.chat.owner))
    except Missing:
        pass
    return True


def delete_turn(rt: "Runtime", person: Person, chat_id: str, turn: int) -> None:
    """Remove a person's message with every step that answered it."""
    of_turn = and_(Message.chat_id == chat_id, Message.turn == turn)
    messages = select(Message.id).where(of_turn)
    unaccounted = select(Call.id).where(
        Call.message_id.in_(messages), Call.status == "unknown", Call.resolution.is_(None)
    )
    with changing(rt, chat_id, person) as change:
        require_idle(change.chat)
        if not 0 < turn < 2**31 or change.session.scalar(messages.limit(1)) is None:
            raise Missing("There is no such turn.")
        if change.session.scalar(unaccounted.limit(1)):
            # Deleting it would also end the asking that guards against a second run.
            raise Conflict("First record what happened to this turn's unknown call.")
        erase_messages(change.session, of_turn)
        change.chat.cleared_revision = change.chat.revision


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

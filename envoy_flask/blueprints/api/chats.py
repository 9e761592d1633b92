"""The JSON API for chats and their messages."""

from flask import Blueprint
from pydantic import Base64Bytes, BaseModel, Field

from envoy_flask.blueprints.access import repeatable
from envoy_flask.blueprints.api.bodies import typed
from envoy_flask.blueprints.api.shapes import (
    ChatJson,
    ChatSummaryJson,
    chat_json,
    chat_summary_json,
)
from envoy_flask.blueprints.current import idempotency_key, person, rt
from envoy_flask.chats import commands, sending, stopping
from envoy_flask.chats.search import list_chats
from envoy_flask.chats.turns import NO_SUCH_CHAT
from envoy_flask.db.tables.chat import Chat
from envoy_flask.errors import Missing
from envoy_flask.forms import Form
from envoy_flask.providers.messages import Blob

bp = Blueprint("api_chats", __name__, url_prefix="/api/chats")


class NewChatBody(Form):
    title: str | None = None
    toolset: str | None = None
    model: str | None = None
    read_only: bool = False
    prompt: str | None = None
    instructions: str | None = None
    assistant: str | None = None


class ChatChangeBody(Form):
    title: str | None = Field(default=None, pattern=r"\S", max_length=commands.TITLE_CHARS)
    model: str | None = None


class FileBody(Form):
    name: str
    data: Base64Bytes = Field(strict=False)
    encoding: str | None = Field(default=None, description="Of text that is not Unicode.")


class MessageBody(Form):
    text: str
    files: list[FileBody] = Field(default_factory=list)


class AgainBody(Form):
    text: str | None = Field(default=None, description="Replaces the message's.")


class ChatsQuery(Form):
    q: str = Field(default="", description="Words to find in titles and messages.")
    before: str = Field(default="", description="The `next` of the page before.")
    limit: int = Field(default=50, ge=1, le=200)


class ChatsJson(BaseModel):
    chats: list[ChatSummaryJson]
    next: str | None


class AcceptedJson(BaseModel):
    id: str = Field(description="The chat's.")


@bp.get("")
@typed()
def index(query: ChatsQuery) -> ChatsJson:
    """List this user's chats, by last activity."""
    with rt.store.read() as session:
        page = list_chats(session, person(), query.q, query.before, query.limit)
    return ChatsJson(chats=[chat_summary_json(chat) for chat in page.chats], next=page.next)


@bp.post("")
@typed(201)
def create(body: NewChatBody) -> ChatJson:
    """Start a chat."""
    new = commands.NewChat(**body.model_dump(exclude_none=True))
    return _whole(commands.create(rt.chats, person(), new, "api").id)


@bp.get("/<chat_id>")
@typed()
def show(chat_id: str) -> ChatJson:
    """Get a chat with all its messages and calls."""
    return _whole(chat_id)


@bp.patch("/<chat_id>")
@typed()
def change(chat_id: str, body: ChatChangeBody) -> ChatJson:
    """Rename a chat, or switch its model between turns."""
    if body.model is not None:
        commands.switch_model(rt.chats, person(), chat_id, body.model)
    if body.title is not None:
        commands.rename(rt.chats, person(), chat_id, body.title)
    return _whole(chat_id)


@bp.delete("/<chat_id>")
@typed()
def delete(chat_id: str) -> AcceptedJson:
    """Stop a chat and delete it. Its ledger rows stay."""
    commands.delete(rt.chats, person(), chat_id)
    return AcceptedJson(id=chat_id)


@bp.post("/<chat_id>/messages")
@repeatable
@typed(202)
def send(chat_id: str, body: MessageBody) -> AcceptedJson:
    """Send a message, which starts a turn. Sent again with its Idempotency-Key, it is one."""
    files = [Blob(file.name, "", file.data) for file in body.files]
    encodings = {
        position: file.encoding for position, file in enumerate(body.files) if file.encoding
    }
    sending.send(
        rt.chats, person(), chat_id, body.text, files, key=idempotency_key(), encodings=encodings
    )
    return AcceptedJson(id=chat_id)


@bp.delete("/<chat_id>/turns/<int:turn>")
@typed()
def delete_turn(chat_id: str, turn: int) -> ChatJson:
    """Delete a message and the whole reply to it. What its calls did stays done."""
    commands.delete_turn(rt.chats, person(), chat_id, turn)
    return _whole(chat_id)


@bp.post("/<chat_id>/turns/<int:turn>/again")
@typed(202)
def answer_again(chat_id: str, turn: int, body: AgainBody) -> AcceptedJson:
    """Discard the reply to the last message and ask afresh. What its calls did stays done."""
    sending.answer_again(rt.chats, person(), chat_id, turn, body.text)
    return AcceptedJson(id=chat_id)


@bp.post("/<chat_id>/retry")
@typed(202)
def retry(chat_id: str) -> AcceptedJson:
    """Ask the model again after a failed step, or go on after the step limit."""
    sending.retry(rt.chats, person(), chat_id)
    return AcceptedJson(id=chat_id)


@bp.post("/<chat_id>/stop")
@typed()
def stop(chat_id: str) -> ChatJson:
    """Stop the turn."""
    stopping.stop(rt.chats, person(), chat_id)
    return _whole(chat_id)


def _whole(chat_id: str) -> ChatJson:
    with rt.store.read() as session:
        chat = session.get(Chat, chat_id)
        if chat is None or not chat.belongs_to(person()):
            raise Missing(NO_SUCH_CHAT)
        return chat_json(session, chat, rt.drafts.get(chat_id), for_client=True)

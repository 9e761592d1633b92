"""The JSON API for chats and their messages."""

from typing import Any

from flask import Blueprint
from sqlalchemy.orm import Session

from envoy_flask.blueprints.api_calls import call_json
from envoy_flask.blueprints.bodies import Body, json_body
from envoy_flask.blueprints.current import person, rt
from envoy_flask.errors import Missing
from envoy_flask.models.chat import Chat, Message
from envoy_flask.models.transcript import messages_of
from envoy_flask.turns import chats, sending, stopping
from envoy_flask.turns.change import NO_SUCH_CHAT

bp = Blueprint("api_chats", __name__, url_prefix="/api/chats")


class NewChatBody(Body):
    title: str | None = None
    toolset: str | None = None
    model: str | None = None
    read_only: bool = False
    prompt: str | None = None
    instructions: str | None = None
    assistant: str | None = None


class MessageBody(Body):
    text: str


@bp.post("")
def create() -> tuple[dict[str, Any], int]:
    """Start a chat."""
    new = chats.NewChat(**json_body(NewChatBody).model_dump(exclude_none=True))
    return show(chats.create(rt, person(), new, "api").id), 201


@bp.get("/<chat_id>")
def show(chat_id: str) -> dict[str, Any]:
    """Get a chat with all its messages and calls."""
    with rt.store.read() as session:
        chat = session.get(Chat, chat_id)
        if chat is None or not chat.belongs_to(person()):
            raise Missing(NO_SUCH_CHAT)
        return chat_json(session, chat)


@bp.post("/<chat_id>/messages")
def send(chat_id: str) -> tuple[dict[str, Any], int]:
    """Send a message, which starts a turn."""
    message = sending.send(rt, person(), chat_id, json_body(MessageBody).text)
    return {"id": message.id, "turn": message.turn}, 202


@bp.post("/<chat_id>/retry")
def retry(chat_id: str) -> tuple[dict[str, Any], int]:
    """Ask the model again after a failed step, or go on after the step limit."""
    sending.retry(rt, person(), chat_id)
    return {"id": chat_id}, 202


@bp.post("/<chat_id>/stop")
def stop(chat_id: str) -> dict[str, Any]:
    """Stop the turn."""
    stopping.stop(rt, person(), chat_id)
    return show(chat_id)


def chat_json(session: Session, chat: Chat) -> dict[str, Any]:
    return {
        "id": chat.id,
        "state": chat.state,
        "title": chat.title,
        "model": chat.model,
        "toolset": chat.toolset,
        "assistant": chat.assistant,
        "read_only": chat.read_only,
        "messages": [_message_json(message) for message in session.scalars(messages_of(chat.id))],
    }


def _message_json(message: Message) -> dict[str, Any]:
    draft = rt.drafts.get(message.chat_id)
    counted = message.input_tokens is not None
    return {
        "id": message.id,
        "turn": message.turn,
        "role": message.role,
        "status": message.status,
        "text": "".join(draft.text) if draft and draft.continues(message) else message.text,
        "model": message.model,
        "stop_reason": message.stop_reason,
        "notice": message.notice,
        "error": message.error,
        "error_type": message.error_kind,
        "usage": {"input": message.input_tokens, "output": message.output_tokens}
        if counted
        else None,
        "usage_estimated": message.usage_estimated,
        "cost": message.cost,
        "tool_calls": [call_json(call) for call in message.calls],
    }

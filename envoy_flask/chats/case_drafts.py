"""A case as it first stands, made of what happened in a chat. An admin then trims it."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from envoy_flask import exact_json
from envoy_flask.chats import sharing
from envoy_flask.chats.excerpts import mask_later_secrets, secrets_in, shared_message
from envoy_flask.chats.transcript import messages_of
from envoy_flask.db.tables.chat import Chat
from envoy_flask.db.tables.feedback import Feedback, SharedCall, SharedMessage
from envoy_flask.errors import Missing
from envoy_flask.person import Person
from envoy_flask.tools.masking import MASK


def of_rating(session: Session, admin: Person, feedback_id: str) -> dict[str, Any]:
    """Only from the rating's own copy, since the rest of the chat was not shared."""
    rating = session.scalar(select(Feedback).filter_by(id=feedback_id, owner=admin.owner))
    if rating is None:
        raise Missing("There is no such rating. It may have been taken back.")
    mask_later_secrets(session, rating, "earlier", "rated")
    return _draft(rating.assistant, rating.messages)


def of_chat(session: Session, admin: Person, chat_id: str) -> dict[str, Any]:
    own = session.scalar(select(Chat).where(Chat.id == chat_id, Chat.of(admin)))
    chat = own or sharing.find(session, admin, chat_id)
    messages = session.scalars(messages_of(chat.id).where(chat.shown_messages)).all()
    secrets = secrets_in(session, chat.id)
    return _draft(chat.assistant, [shared_message(each, secrets) for each in messages])


def _draft(assistant: str | None, messages: Sequence[SharedMessage]) -> dict[str, Any]:
    calls = [call for message in messages for call in message.calls]
    return {
        "assistant": assistant or "",
        "messages": [each.text for each in messages if each.role == "user" and each.text.strip()],
        "results": [_asked(call) | {"result": _result(call)} for call in calls],
        "expect": {"calls": [_asked(call) for call in calls]},
    }


def _asked(call: SharedCall) -> dict[str, Any]:
    """Without what no model would ask for again: a mask, or the values of a person's edit."""
    arguments = {
        name: value
        for name, value in call.arguments.items()
        if not call.is_edited and MASK not in exact_json.dumps(value, ensure_ascii=False)
    }
    return {"tool": call.tool, "arguments": arguments}


def _result(call: SharedCall) -> Any:
    """A call that waits or was declined has none, and a replay needs one to go on."""
    return {"status": call.status} if call.result is None and call.status != "ok" else call.result

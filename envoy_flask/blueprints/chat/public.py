"""A public assistant's first page. Whoever opens it is a visitor, signed in or not."""

from flask import Blueprint, session
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from envoy_flask.blueprints.access import anyone
from envoy_flask.blueprints.chat import first_message
from envoy_flask.blueprints.chat.chat_page import within_visitors_limits
from envoy_flask.blueprints.current import act_as, person, rt
from envoy_flask.blueprints.guard import PUBLIC_KEY, visitor_id
from envoy_flask.chats import commands, visitors
from envoy_flask.db.tables.chat import Chat
from envoy_flask.person import Person

bp = Blueprint("public", __name__, url_prefix="/public/<public_id>")


@bp.get("")
@anyone
def welcome(public_id: str) -> ResponseReturnValue:
    new = _enter(public_id)
    return first_message.resume() or first_message.render_welcome(new, last_chat=_last_chat(new))


@bp.post("")
@anyone
def start(public_id: str) -> ResponseReturnValue:
    new = _enter(public_id)

    def start_chat() -> str:
        with within_visitors_limits("chat", "message"):
            return first_message.start_chat(new, "page")

    return first_message.answer(new, start_chat)


def _enter(public_id: str) -> commands.NewChat:
    assistant = visitors.public_assistant(rt.store, public_id)
    act_as(Person.visitor(visitor_id(), assistant.owner))
    if session.get(PUBLIC_KEY) != public_id:
        session[PUBLIC_KEY] = public_id
    return commands.NewChat(assistant=assistant.key)


def _last_chat(new: commands.NewChat) -> Chat | None:
    theirs = select(Chat).where(Chat.of(person()), Chat.assistant == new.assistant)
    with rt.store.read() as db:
        return db.scalar(theirs.order_by(Chat.active_at.desc()).limit(1))

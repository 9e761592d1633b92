"""The side panel's first page. From its first message on, the panel shows the chat's own page."""

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from envoy_flask.blueprints.access import uploads
from envoy_flask.blueprints.chat import first_message
from envoy_flask.chats import commands

bp = Blueprint("panel", __name__, url_prefix="/panel")


@bp.get("")
def welcome() -> ResponseReturnValue:
    return first_message.resume() or first_message.render_welcome(_new_chat())


@bp.post("")
@uploads
def start() -> ResponseReturnValue:
    new = _new_chat()
    return first_message.answer(new, lambda: first_message.start_chat(new, "panel"))


def _new_chat() -> commands.NewChat:
    """These need no signature: they are checked as if the person had picked them."""
    given = request.args
    return commands.NewChat(
        assistant=given.get("assistant"),
        toolset=given.get("toolset"),
        prompt=given.get("prompt"),
        model=given.get("model"),
        read_only="read_only" in given,
    )

"""The side panel's first page. From its first message on, the panel shows the chat's own page."""

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from envoy_flask.blueprints.access import uploads
from envoy_flask.blueprints.chat import first_message

bp = Blueprint("panel", __name__, url_prefix="/panel")


@bp.get("")
def welcome() -> ResponseReturnValue:
    new = first_message.chosen_in(request.args)
    return first_message.resume() or first_message.render_welcome(new)


@bp.post("")
@uploads
def start() -> ResponseReturnValue:
    new = first_message.chosen_in(request.args)
    return first_message.answer(new, lambda: first_message.start_chat(new, "panel"))

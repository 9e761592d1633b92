"""The form behind a reply's thumbs. It says what a rating shares, and shows it."""

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from envoy_flask.blueprints.access import visitors_too
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.view import notify
from envoy_flask.chats import commands, ratings
from envoy_flask.errors import BadInput, Conflict, Refusal

bp = Blueprint("rating", __name__, url_prefix="/chats/<chat_id>/turns/<int:turn>/feedback")


@bp.get("")
@visitors_too
def form(chat_id: str, turn: int, refusal: Refusal | None = None) -> str:
    chat = commands.get(rt.chats, person(), chat_id)
    with rt.store.read() as session:
        offer = ratings.offer(session, chat, turn)
        given = ratings.of_turn(session, chat_id, turn)
    return render_template(
        "envoy/chat/rating.html",
        chat=chat,
        turn=turn,
        offer=offer,
        given=given,
        back=_reply_url(chat_id, offer.last_step.id),
        note_chars=ratings.NOTE_CHARS,
        error=refusal and refusal.message,
    )


@bp.post("")
@visitors_too
def rate(chat_id: str, turn: int) -> ResponseReturnValue:
    commands.get(rt.chats, person(), chat_id)
    note = request.form.get("note", "").replace("\r\n", "\n")
    try:
        given = ratings.Rating.checked({"rating": request.form.get("rating"), "note": note})
        ratings.rate(rt.chats, person(), chat_id, turn, given, request.form.get("reply", type=int))
    except (BadInput, Conflict) as refusal:
        return form(chat_id, turn, refusal), refusal.status
    notify("Thank you. Press the thumb again to change your rating or take it back.")
    return redirect(_reply_url(chat_id, request.form.get("step", type=int)), 303)


@bp.post("/delete")
@visitors_too
def take_back(chat_id: str, turn: int) -> ResponseReturnValue:
    ratings.take_back(rt.chats, person(), chat_id, turn, request.form.get("id"))
    notify("The rating is taken back, with the copy of the chat that it shared.")
    return redirect(_reply_url(chat_id, request.form.get("step", type=int)), 303)


def _reply_url(chat_id: str, step: int | None) -> str:
    anchor = f"message-{step}" if step else "end"
    return url_for("envoy.chats.show", chat_id=chat_id, at=step, _anchor=anchor)

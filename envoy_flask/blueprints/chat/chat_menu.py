"""What a person does with a whole chat: rename, delete, export, and see what the model gets."""

import re
from urllib.parse import quote

from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from envoy_flask.blueprints.api.shapes import chat_json
from envoy_flask.blueprints.chat.chat_markdown import chat_markdown
from envoy_flask.blueprints.chat.chat_page import carry_out, chat_url, render_chat
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.view import notify
from envoy_flask.chats import commands, model_context
from envoy_flask.chats.transcript import messages_of
from envoy_flask.db.tables.chat import Chat
from envoy_flask.errors import BadInput, Conflict
from envoy_flask.live import display

bp = Blueprint("chat_menu", __name__, url_prefix="/chats/<chat_id>")


@bp.route("/rename", methods=["GET", "POST"])
def rename(chat_id: str) -> ResponseReturnValue:
    chat, error = commands.get(rt.chats, person(), chat_id), None
    if request.method == "POST":
        try:
            commands.rename(rt.chats, person(), chat_id, request.form.get("title", ""))
            return redirect(chat_url(chat_id), 303)
        except BadInput as refusal:
            error = refusal.message
    page = render_template("envoy/chat_list/rename.html", chat=chat, error=error)
    return page, 422 if error else 200


@bp.post("/delete")
def delete(chat_id: str) -> ResponseReturnValue:
    try:
        commands.delete(rt.chats, person(), chat_id)
    except Conflict as refusal:
        return render_chat(chat_id, refusal.message), refusal.status
    notify("The chat was deleted.")
    return redirect(url_for("envoy.chat_list.index", q=request.args.get("q")), 303)


@bp.post("/turns/<int:turn>/delete")
def delete_turn(chat_id: str, turn: int) -> ResponseReturnValue:
    return carry_out(chat_id, lambda: commands.delete_turn(rt.chats, person(), chat_id, turn))


@bp.get("/briefing")
def show_briefing(chat_id: str) -> str:
    chat = commands.get(rt.chats, person(), chat_id)
    context = model_context.build_context(rt.chats, chat)
    return render_template("envoy/chat_list/briefing.html", chat=chat, context=context)


@bp.get("/export.md")
def export_markdown(chat_id: str) -> Response:
    chat = commands.get(rt.chats, person(), chat_id)
    with rt.store.read() as session:
        messages = session.scalars(messages_of(chat.id)).all()
    return _download(chat, chat_markdown(chat, messages), "text/markdown", "md")


@bp.get("/export.json")
def export_json(chat_id: str) -> Response:
    chat = commands.get(rt.chats, person(), chat_id)
    with rt.store.read() as session:
        whole = chat_json(session, chat)
    return _download(chat, display.spelled_json(whole.model_dump()), "application/json", "json")


def _download(chat: Chat, text: str, media_type: str, extension: str) -> Response:
    # Letters and digits alone, after a prefix: no path, no hidden file, no device's name.
    words = "-".join(re.findall(r"[^\W_]+", chat.title.lower()))[:50].rstrip("-")
    name = f"chat-{words or chat.id}.{extension}"
    names = {"filename": name}
    if not name.isascii():
        names = {"filename": f"chat-{chat.id}.{extension}", "filename*": f"UTF-8''{quote(name)}"}
    response = Response(text.encode(errors="replace"), mimetype=media_type)
    response.headers.set("Content-Disposition", "attachment", **names)
    return response

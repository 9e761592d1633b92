"""What the views of one chat share: reading it, drawing it, and answering its forms."""

from collections.abc import Callable
from typing import Any

from flask import jsonify, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from envoy_flask.blueprints.current import person, rt, runtime, wants_json
from envoy_flask.blueprints.forgery import csrf_token
from envoy_flask.errors import Missing, Refusal
from envoy_flask.live.frames import Painter
from envoy_flask.live.snapshot import Snapshot, read_changes, read_page
from envoy_flask.models.chat import Chat
from envoy_flask.providers.messages import Blob


def chat_url(chat_id: str) -> str:
    return url_for("envoy.chats.show", chat_id=chat_id)


def read(chat_id: str) -> Snapshot:
    """The person's chat: what changed `since` a revision, or the page `before` a message."""
    since, before = (request.args.get(name, type=_counter) for name in ("since", "before"))
    with rt.store.read() as db:
        chat = db.scalar(select(Chat).where(Chat.id == chat_id, Chat.of(person())))
        if chat is None:
            raise Missing("There is no such chat. It may have been deleted.")
        return read_page(db, chat, before) if before else read_changes(db, chat, since)


def _counter(text: str) -> int:
    return max(0, min(int(text), 2**63 - 1))


def body_context(chat_id: str) -> dict[str, Any]:
    """The variables that `envoy/chat/body.html` needs."""
    snapshot = read(chat_id)
    chat, url = snapshot.chat, chat_url(chat_id)
    models = rt.roster.offered(chat.owner)
    choice = next((choice for choice in models if choice.id == chat.model), None)
    assistant = rt.catalog.assistant(chat.owner, chat.assistant) if chat.assistant else None
    is_fixed = person().is_visitor or (chat.assistant and rt.catalog.assistants_only(person()))
    return {
        "chat": chat,
        "url": url,
        "frame": Painter(runtime(), url, csrf_token()).frame(snapshot),
        "is_latest": "before" not in request.args,
        "choice": choice,
        "models": [] if is_fixed else models,
        "assistant": assistant,
        "openers": assistant.openers if assistant else choice.model.openers if choice else (),
        "settings": rt.settings,
    }


def render_chat(chat_id: str, error: str | None = None) -> str:
    draft = request.form.get("text", "")
    return render_template(
        "envoy/chat/show.html", **body_context(chat_id), error=error, draft=draft
    )


def carry_out(chat_id: str, action: Callable[[], object]) -> ResponseReturnValue:
    """Answer a form of the chat's page. Without script, a refusal brings the draft back."""
    try:
        action()
    except Refusal as refusal:
        if wants_json():
            raise
        return render_chat(chat_id, refusal.message), refusal.status
    return jsonify() if wants_json() else redirect(f"{chat_url(chat_id)}#end", 303)


def go_to(url: str) -> ResponseReturnValue:
    return jsonify(url=url) if wants_json() else redirect(url, 303)


def uploaded() -> list[Blob]:
    files = request.files.getlist("files")
    return [Blob(file.filename, file.mimetype, file.read()) for file in files if file.filename]

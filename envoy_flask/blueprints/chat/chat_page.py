"""What the views of one chat share: reading it, drawing it, and answering its forms."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from flask import jsonify, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select
from sqlalchemy.orm import Session

from envoy_flask.blueprints.csrf import csrf_token
from envoy_flask.blueprints.current import person, rt, wants_json
from envoy_flask.catalog import shortfalls
from envoy_flask.chats import visitors
from envoy_flask.db.tables.chat import Chat
from envoy_flask.errors import BadInput, Missing, Refusal, Unavailable
from envoy_flask.live.snapshot import Snapshot, read_around, read_changes, read_page
from envoy_flask.providers.messages import Blob

log = logging.getLogger(__name__)


def chat_url(chat_id: str) -> str:
    return url_for("envoy.chats.show", chat_id=chat_id)


def read(chat_id: str) -> Snapshot:
    with rt.store.read() as db:
        chat = db.scalar(select(Chat).where(Chat.id == chat_id, Chat.of(person())))
        if chat is None:
            raise Missing("There is no such chat. It may have been deleted.")
        return part_asked_for(db, chat)


def part_asked_for(db: Session, chat: Chat) -> Snapshot:
    """The page `before` or `at` a message, or else what changed `since` a revision."""
    if before := request.args.get("before", type=_counter):
        return read_page(db, chat, before)
    if wanted := request.args.get("at", type=_counter):
        return read_around(db, chat, wanted)
    return read_changes(db, chat, request.args.get("since", type=_counter))


def _counter(text: str) -> int:
    return max(0, min(int(text), 2**63 - 1))


def body_context(chat_id: str) -> dict[str, Any]:
    """The variables that `envoy/chat/body.html` needs."""
    snapshot = read(chat_id)
    chat, url = snapshot.chat, chat_url(chat_id)
    models = rt.models.offered(chat.owner)
    choice = next((choice for choice in models if choice.id == chat.model), None)
    assistant = rt.catalog.assistant(chat.owner, chat.assistant) if chat.assistant else None
    is_fixed = person().is_visitor or (chat.assistant and rt.catalog.assistants_only(person()))
    return {
        "chat": chat,
        "url": url,
        "frame": rt.hub.renderer(url, person(), csrf_token()).frame(snapshot),
        "is_latest": snapshot.is_latest,
        "choice": choice,
        "models": [] if is_fixed else models,
        "assistant": assistant,
        "shortfall": shortfalls.in_chat(rt.catalog, person(), chat.toolset),
        "openers": assistant.openers if assistant else choice.model.openers if choice else (),
        "settings": rt.settings,
    }


def render_chat(chat_id: str, error: str | None = None) -> str:
    draft = request.form.get("text", "")
    return render_template(
        "envoy/chat/show.html", **body_context(chat_id), error=error, draft=draft
    )


def carry_out(chat_id: str, action: Callable[[], object]) -> ResponseReturnValue:
    """Run the command of a form on the chat's page. If refused, the typed text is kept."""
    try:
        action()
    except Refusal as refusal:
        if wants_json():
            raise
        return render_chat(chat_id, refusal.message), refusal.status
    return jsonify() if wants_json() else redirect(f"{chat_url(chat_id)}#end", 303)


def go_to(url: str) -> ResponseReturnValue:
    return jsonify(url=url) if wants_json() else redirect(url, 303)


@contextmanager
def within_visitors_limits(*kinds: visitors.Kind) -> Iterator[None]:
    """For a visitor, count the `with` block against their limits and hide models' setup."""
    if not person().is_visitor:
        yield
        return
    try:
        network = visitors.network_digest(request.remote_addr or "", rt.secret_keys[0])
        with visitors.rate_limited(rt.store, rt.settings, person(), network, kinds):
            yield
    except BadInput as refusal:
        if refusal.fields.keys().isdisjoint({"model", "prompt"}):
            raise
        log.warning("A public assistant cannot answer: %s", refusal.message)
        raise Unavailable("This assistant cannot answer at the moment. Try again later.") from None


def typed_text() -> str:
    """The composer's message: a suggested opener, or else what was typed."""
    return request.form.get("opener") or request.form.get("text", "").replace("\r\n", "\n")


def uploaded() -> list[Blob]:
    files = request.files.getlist("files")
    return [Blob(file.filename, file.mimetype, file.read()) for file in files if file.filename]


def named_encodings() -> dict[int, str]:
    """The encodings that the sender chose, by the index of each file."""
    return {
        position: name for position, name in enumerate(request.form.getlist("encodings")) if name
    }

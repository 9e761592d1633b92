"""Sharing a chat, and the pages on which a colleague reads it."""

from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from envoy_flask.blueprints.chat.cards import table_as_csv, whole_output
from envoy_flask.blueprints.chat.chat_page import chat_url, part_asked_for
from envoy_flask.blueprints.chat.files import send_attachment
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.view import notify
from envoy_flask.chats import commands, sharing
from envoy_flask.db.tables.attachment import Attachment
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Message
from envoy_flask.errors import BadInput, Conflict, Missing, NotAllowed
from envoy_flask.live import display
from envoy_flask.live.frames import Frame
from envoy_flask.live.snapshot import Snapshot

bp = Blueprint("shared", __name__)


@bp.get("/chats/<chat_id>/share")
def readers(chat_id: str) -> str:
    chat, me = commands.get(rt.chats, person(), chat_id), person()
    others = [other for other in rt.people.of(me.owner) if other.id != me.id]
    names = {f"user:{other.id}": other.name for other in others}
    roles = sorted({role for other in others for role in other.roles})
    names |= {f"role:{role}": f"Everyone with the role {role}" for role in roles}
    chosen = sharing.readers(rt.chats, me, chat_id)
    return render_template("envoy/chat_list/share.html", chat=chat, names=names, chosen=chosen)


@bp.post("/chats/<chat_id>/share")
def share(chat_id: str) -> ResponseReturnValue:
    change = sharing.unshare if "remove" in request.form else sharing.share
    change(rt.chats, person(), chat_id, request.form.get("reader", ""))
    return redirect(url_for(".readers", chat_id=chat_id), 303)


@bp.get("/shared")
def index() -> str:
    with rt.store.read() as session:
        chats = sharing.shared_with(session, person())
    return render_template("envoy/chat_list/shared.html", chats=chats)


@bp.get("/shared/<chat_id>")
def show(chat_id: str) -> str:
    snapshot = _read(chat_id)
    return render_template(
        "envoy/chat/shared.html",
        chat=snapshot.chat,
        frame=_drawn(snapshot),
        display=display,
        is_latest=snapshot.is_latest,
        url=url_for(".show", chat_id=chat_id),
    )


@bp.get("/shared/<chat_id>/frame")
def frame(chat_id: str) -> Frame:
    """A reader's page polls, so their right to read is checked for everything that it gets."""
    return _drawn(_read(chat_id))


def _read(chat_id: str) -> Snapshot:
    with rt.store.read() as session:
        return part_asked_for(session, sharing.find(session, person(), chat_id))


def _drawn(snapshot: Snapshot) -> Frame:
    url = url_for(".show", chat_id=snapshot.chat.id)
    return rt.hub.renderer(url, person(), for_reader=True).frame(snapshot)


@bp.get("/shared/<chat_id>/files/<file_id>")
def file(chat_id: str, file_id: str) -> Response:
    with rt.store.read() as session:
        messages = select(Message.id).where(sharing.find(session, person(), chat_id).shown_messages)
    calls = select(Call.id).where(Call.message_id.in_(messages))
    is_shown = Attachment.message_id.in_(messages) | Attachment.call_id.in_(calls)
    return send_attachment(Attachment.id == file_id, is_shown)


@bp.get("/shared/<chat_id>/calls/<call_id>/output")
def output(chat_id: str, call_id: str) -> Response:
    return whole_output(_shared_call(chat_id, call_id))


@bp.get("/shared/<chat_id>/calls/<call_id>/tables/<int:position>.csv")
def table(chat_id: str, call_id: str, position: int) -> Response:
    return table_as_csv(_shared_call(chat_id, call_id), position)


def _shared_call(chat_id: str, call_id: str) -> Call:
    with rt.store.read() as session:
        shown = sharing.find(session, person(), chat_id).shown_messages
        its = select(Call).join(Message, Message.id == Call.message_id).where(shown)
        call = session.scalar(its.where(Call.id == call_id))
    if call is None:
        raise Missing("There is no such call in this chat.")
    return call


@bp.post("/shared/<chat_id>/copy")
def copy(chat_id: str) -> ResponseReturnValue:
    try:
        own = sharing.copy(rt.chats, person(), chat_id, "page")
    except (BadInput, Conflict, NotAllowed) as refusal:
        notify(f"No copy was made. {refusal.message}", "error")
        return redirect(url_for(".show", chat_id=chat_id), 303)
    notify("This copy is yours. Nothing in it has run again.")
    with rt.store.read() as session:
        had_instructions = sharing.find(session, person(), chat_id).instructions
    if had_instructions and not commands.get(rt.chats, person(), own).instructions:
        notify("Its instructions were left out: your chats follow only their assistant.", "warning")
    return redirect(chat_url(own), 303)

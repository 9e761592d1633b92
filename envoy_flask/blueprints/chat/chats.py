"""The first page, which starts a chat, and the page of a chat."""

from contextlib import suppress

from flask import Blueprint, jsonify, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from envoy_flask.blueprints.access import repeatable, uploads, visitors_too
from envoy_flask.blueprints.chat import first_message, page_context
from envoy_flask.blueprints.chat.chat_page import (
    carry_out,
    chat_url,
    go_to,
    named_encodings,
    read,
    render_chat,
    typed_text,
    uploaded,
    within_visitors_limits,
)
from envoy_flask.blueprints.current import idempotency_key, person, rt, wants_json
from envoy_flask.catalog.providers.offered import OfferedModel
from envoy_flask.chats import commands, sending, sharing, stopping
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.errors import BadInput, Conflict, Missing, Refusal

bp = Blueprint("chats", __name__)

_CORE_TOOLSETS = ("basics", "questions")


@bp.get("/")
def home(refusal: Refusal | None = None) -> str:
    me, form = person(), request.form.to_dict()
    models = rt.models.offered(me.owner)
    toolsets = rt.catalog.toolsets_for(me)
    if models and "model" not in form:
        keys = [toolset.key for toolset in toolsets]
        form |= {"model": models[0].id, "toolset": _suggest_toolset(models[0], keys)}
    return render_template(
        "envoy/chat/home.html",
        models=models,
        toolsets=toolsets,
        prompts=rt.catalog.prompts_for(me),
        assistants=rt.catalog.assistants_for(me),
        assistants_only=rt.catalog.assistants_only(me),
        settings=rt.settings,
        form=form,
        error=refusal.message if refusal else None,
        errors=refusal.fields if isinstance(refusal, BadInput) else {},
    )


@bp.post("/")
@uploads
def start() -> ResponseReturnValue:
    """Create a chat and send its first message, if there is one."""
    new = first_message.chosen_in(request.form, "title", "instructions")
    try:
        if typed_text().strip() or any(file.filename for file in request.files.getlist("files")):
            chat_id = first_message.start_chat(new, "page")
        else:
            chat_id = commands.create(rt.chats, person(), new, "page").id
    except Refusal as refusal:
        if wants_json():
            raise
        return home(refusal), refusal.status
    return go_to(chat_url(chat_id))


@bp.get("/chats/<chat_id>")
@visitors_too
def show(chat_id: str) -> ResponseReturnValue:
    try:
        return render_chat(chat_id)
    except Missing:
        # The address that its person copies from their browser works for its readers too.
        with suppress(Missing), rt.store.read() as session:
            shared = sharing.find(session, person(), chat_id)
            return redirect(url_for("envoy.shared.show", chat_id=shared.id))
        raise


@bp.get("/chats/<chat_id>/frame")
@visitors_too
def frame(chat_id: str) -> ResponseReturnValue:
    """For a page that has no socket (`since`), or that wants earlier messages (`before`)."""
    return jsonify(rt.hub.renderer(chat_url(chat_id), person()).frame(read(chat_id)))


@bp.post("/chats/<chat_id>/messages")
@repeatable
@visitors_too
@uploads
def send(chat_id: str) -> ResponseReturnValue:
    def send_message() -> None:
        _switch_model(chat_id)
        context = page_context.received()
        with within_visitors_limits("message"):
            sending.send(
                rt.chats,
                person(),
                chat_id,
                typed_text(),
                uploaded(),
                context,
                idempotency_key(),
                named_encodings(),
            )

    return carry_out(chat_id, send_message)


@bp.post("/chats/<chat_id>/model")
def switch_model(chat_id: str) -> ResponseReturnValue:
    return carry_out(chat_id, lambda: _switch_model(chat_id))


@bp.post("/chats/<chat_id>/stop")
@repeatable
@visitors_too
def stop(chat_id: str) -> ResponseReturnValue:
    return carry_out(chat_id, lambda: stopping.stop(rt.chats, person(), chat_id))


@bp.post("/chats/<chat_id>/retry")
@visitors_too
def retry(chat_id: str) -> ResponseReturnValue:
    def ask_again() -> None:
        _switch_model(chat_id)
        with within_visitors_limits("message"):
            sending.retry(rt.chats, person(), chat_id)

    return carry_out(chat_id, ask_again)


@bp.route("/chats/<chat_id>/turns/<int:turn>/again", methods=["GET", "POST"])
def again(chat_id: str, turn: int) -> ResponseReturnValue:
    """Edit the last message, or have it answered again. Writes that stay done are named first."""
    chat, error = commands.get(rt.chats, person(), chat_id), None
    with rt.store.read() as db:
        asked = select(Message).filter_by(chat_id=chat_id, turn=min(turn, 2**31 - 1), role="user")
        if (message := db.scalar(asked)) is None:
            raise Missing("There is no such turn. It may have been deleted.")
        writes = sending.writes_of(db, message)
    if request.method == "POST" and (not writes or "confirmed" in request.form):
        try:
            if request.form.get("writes_shown", len(writes), type=int) < len(writes):
                raise Conflict("More was done since this page opened. Read it, and send again.")
            _switch_model(chat_id)
            sending.answer_again(rt.chats, person(), chat_id, turn, request.form.get("text"))
            return jsonify() if wants_json() else redirect(f"{chat_url(chat_id)}#end", 303)
        except Refusal as refusal:
            if wants_json():
                raise
            error = refusal
    elif request.method == "POST":
        return go_to(url_for(".again", chat_id=chat_id, turn=turn, model=request.form.get("model")))
    is_edit = "edit" in request.args
    page = render_template(
        "envoy/chat/again.html",
        chat=chat,
        message=message,
        writes=writes,
        is_edit=is_edit,
        error=error,
    )
    return page, error.status if error else 200


def _switch_model(chat_id: str) -> None:
    model = request.form.get("model")
    if model and model != commands.get(rt.chats, person(), chat_id).model:
        commands.switch_model(rt.chats, person(), chat_id, model)


def _suggest_toolset(choice: OfferedModel, keys: list[str]) -> str:
    """The model's own suggestion, or else the one used last, or else any that a plugin brings."""
    if not choice.model.tools:
        return ""
    with rt.store.read() as db:
        mine = select(Chat.toolset).where(Chat.of(person())).order_by(Chat.active_at.desc())
        last_used = db.scalar(mine.limit(1))
    wanted = [choice.model.toolset, last_used, *sorted(keys, key=lambda key: key in _CORE_TOOLSETS)]
    return next((key for key in wanted if key and key in keys), "")

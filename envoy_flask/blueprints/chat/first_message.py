"""Starting a chat with its first message, and the welcome of a panel or a public assistant."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from flask import redirect, render_template, request
from flask.typing import ResponseReturnValue

from envoy_flask.blueprints import once
from envoy_flask.blueprints.chat import page_context
from envoy_flask.blueprints.chat.chat_page import (
    chat_url,
    go_to,
    named_encodings,
    typed_text,
    uploaded,
)
from envoy_flask.blueprints.current import person, rt, wants_json
from envoy_flask.catalog import shortfalls
from envoy_flask.chats import commands, sending
from envoy_flask.errors import Missing, Refusal


def chosen_in(given: Mapping[str, str], *others: str) -> commands.NewChat:
    """These need no signature: they are checked as if the person had picked them."""
    names = ("assistant", "toolset", "prompt", "model", *others)
    chosen: dict[str, Any] = {name: given[name] for name in names if given.get(name)}
    return commands.NewChat(**chosen, read_only="read_only" in given)


def resume() -> ResponseReturnValue | None:
    """Redirect to the panel's last chat, unless it is deleted or somebody else's."""
    if (key := request.args.get("sent")) and (answer := once.earlier_answer(key)):
        return redirect((answer.get_json(silent=True) or {}).get("url") or request.path)
    if chat_id := request.args.get("chat"):
        with suppress(Missing):
            return redirect(chat_url(commands.get(rt.chats, person(), chat_id).id))
    return None


def render_welcome(new: commands.NewChat, **values: object) -> str:
    me = person()
    assistant = rt.catalog.assistant(me.owner, new.assistant) if new.assistant else None
    model = (assistant and assistant.model) or new.model
    offered = (choice for choice in rt.models.offered(me.owner) if model in (None, choice.id))
    choice = next(offered, None)
    return render_template(
        "envoy/panel/welcome.html",
        assistant=assistant,
        choice=choice,
        shortfall=shortfalls.in_chat(
            rt.catalog, me, assistant.toolset if assistant else new.toolset
        ),
        openers=assistant.openers if assistant else choice.model.openers if choice else (),
        settings=rt.settings,
        draft=request.form.get("text", ""),
        **values,
    )


def start_chat(new: commands.NewChat, origin: commands.Origin) -> str:
    """Create a chat and send the form's message. Both happen, or neither."""
    text, files, context = typed_text(), uploaded(), page_context.received()
    # Check first. Refusals are not rate-limited, so they must not create and delete chats.
    sending.check_message(rt.chats, person(), text, files, context)
    chat = commands.create(rt.chats, person(), new, origin)
    try:
        sending.send(rt.chats, person(), chat.id, text, files, context, encodings=named_encodings())
    except Refusal:
        commands.delete(rt.chats, person(), chat.id)
        raise
    return chat.id


def answer(new: commands.NewChat, start: Callable[[], str]) -> ResponseReturnValue:
    """Respond to the form. Without JavaScript, a refusal shows it again with the typed text."""
    try:
        return go_to(chat_url(start()))
    except Refusal as refusal:
        if wants_json():
            raise
        return render_welcome(new, error=refusal.message), refusal.status

"""The JSON frames that a page receives, holding HTML from the templates that drew the page.

A frame with `messages` replaces those messages, or all of them if it is `whole`. A frame with
`reply` patches the `text` or `reasoning` of that message. One with `delayed` sets the banner.
"""

import json
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from flask import Flask
from jinja2.environment import TemplateModule
from markupsafe import Markup

from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Message
from envoy_flask.live import display
from envoy_flask.live.bus import Bus
from envoy_flask.live.drafts import Drafts
from envoy_flask.live.markdown import Patch, render_typed
from envoy_flask.live.reply import Reply
from envoy_flask.live.snapshot import Snapshot
from envoy_flask.person import Person

Frame = dict[str, Any]

encode = json.JSONEncoder(separators=(",", ":")).encode


class ChatRenderer:
    """Draws one chat. It needs no request, so one drawing serves everyone who watches.

    `url` is the chat's page, under which all of its links and forms lie. Forms drawn without a
    `csrf_token` rely on the page's script, which sends it as a header.
    """

    def __init__(
        self,
        app: Flask,
        bus: Bus,
        drafts: Drafts,
        is_paused: Callable[[Call], bool],
        url: str,
        viewer: Person,
        csrf_token: str = "",
        for_reader: bool = False,
    ) -> None:
        self._app, self._bus, self.drafts = app, bus, drafts
        self._is_paused = is_paused
        self._context = {
            "url": url,
            "for_reader": for_reader,
            "display": display,
            "envoy": SimpleNamespace(csrf_token=csrf_token, form_key="", worded=viewer.worded),
        }
        self.reply: Reply | None = None

    def frame(self, snapshot: Snapshot) -> Frame:
        chat = snapshot.chat
        # Importing it costs as much as drawing a message, so they all share one import.
        ui = self._app.jinja_env.get_template("envoy/ui.html").make_module(self._context)
        messages = [{"id": m.id, "html": self._message(snapshot, m, ui)} for m in snapshot.messages]
        if not any(message.is_open for message in snapshot.messages):
            self.reply = None
        return {
            "revision": chat.revision,
            "state": chat.state,
            "stopping": chat.stopping,
            "meanwhile": chat.meanwhile,
            "title": chat.title or "New chat",
            "model": chat.model,
            "mark": None if chat.visitor_id else chat.mark,
            "usage": self._render("usage", chat=chat, totals=snapshot.totals),
            "whole": snapshot.whole,
            "has_earlier": snapshot.has_earlier,
            "messages": messages,
            "delayed": self._bus.delayed,
        }

    def _message(self, snapshot: Snapshot, message: Message, ui: TemplateModule) -> Markup:
        reply = self.reply if self.reply and self.reply.is_of(message) else None
        if message.is_open:
            self.reply = reply = reply or Reply(message)
            reply.text.extend(message.text)
            reply.reasoning.extend(message.reasoning)
            reply.read(self.drafts.get(message.chat_id))
            text, reasoning = reply.text.html, reply.reasoning.html
        elif message.role == "user":
            text, reasoning = render_typed(message.text), Markup()
        elif reply:
            text = reply.text.finish(message.text)
            reasoning = reply.reasoning.finish(message.reasoning)
        else:
            text, reasoning = display.markdown(message.text), display.markdown(message.reasoning)
        if message.vouched_links is not None and not message.is_open:
            text = display.with_addresses(text, message.vouched_links)
            reasoning = display.with_addresses(reasoning, message.vouched_links)
        paused = [c for c in message.calls if c.status == "pending" and self._is_paused(c)]
        return self._render(
            "message",
            chat=snapshot.chat,
            message=message,
            text=text,
            reasoning=reasoning,
            paused=paused,
            ui=ui,
        )

    def _render(self, part: str, **values: Any) -> Markup:
        template = self._app.jinja_env.get_template(f"envoy/chat/{part}.html")
        return Markup(template.render(self._context, **values).strip())


def patch_frame(reply: Reply, text: Patch | None, reasoning: Patch | None) -> Frame | None:
    if not text and not reasoning:
        return None
    frame: Frame = {"reply": reply.message_id}
    if text:
        frame["text"] = text
    if reasoning:
        frame["reasoning"] = reasoning
    return frame

"""A chat's latest turn as server-sent events."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict

from flask import Blueprint, Response, request
from pydantic import Field

from envoy_flask.blueprints.api.bodies import typed
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.viewing import watched
from envoy_flask.chats import commands
from envoy_flask.db.store import OUTAGES
from envoy_flask.errors import Missing
from envoy_flask.events import Finish, TurnEvent
from envoy_flask.forms import Form
from envoy_flask.live.following import TurnReader

bp = Blueprint("api_events", __name__, url_prefix="/api/chats")

_KEEP_ALIVE_SECONDS = 10
UNREAD_SECONDS = 20


class EventsQuery(Form):
    after: int = Field(default=0, ge=0, description="The `revision` of a `finish` event.")


@bp.get("/<chat_id>/events")
@typed(media_type="text/event-stream")
def follow(chat_id: str, query: EventsQuery) -> Response:
    """Follow the latest turn as server-sent events, until the chat is idle or waits."""
    commands.get(rt.chats, person(), chat_id)
    after = request.headers.get("Last-Event-ID", query.after, type=int)
    rt.db.session.remove()
    ended = threading.Event()
    for key in ("gunicorn.socket", "werkzeug.socket"):
        if key in request.environ:
            # A client that has stopped reading would keep its slot for ever.
            request.environ[key].settimeout(UNREAD_SECONDS)
    response = Response(
        _stream(TurnReader(rt.turn_readers, chat_id, after), ended),
        mimetype="text/event-stream",
        headers={"X-Accel-Buffering": "no"},
    )
    # A stream holds a thread as a socket does, so it takes a socket's place.
    slot = ExitStack()
    slot.enter_context(rt.hub.stream_slot(person().id, rt.settings.max_streams_per_user))
    slot.enter_context(watched(ended.set))
    response.call_on_close(slot.close)
    return response


def _stream(reader: TurnReader, ended: threading.Event) -> Iterator[str]:
    """Where it ends without `finish`, the client connects again and the turn is told afresh."""
    spoke_at = 0.0
    with suppress(Missing, *OUTAGES), closing(reader.follow()) as events:
        for event in events:
            if ended.is_set():
                return
            if event or time.monotonic() - spoke_at > _KEEP_ALIVE_SECONDS:
                spoke_at = time.monotonic()
                yield _frame(event) if event else ":\n\n"


def _frame(event: TurnEvent) -> str:
    place = f"id: {event.revision}\n" if isinstance(event, Finish) else ""
    data = json.dumps({"type": event.type} | asdict(event))
    return f"{place}event: {event.type}\ndata: {data}\n\n"

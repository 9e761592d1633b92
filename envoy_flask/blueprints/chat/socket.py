"""The sockets that keep pages up to date: a chat's, and one for the sidebar of any other page."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from flask import Blueprint, Response, request
from flask_sock import Sock
from simple_websocket import ConnectionClosed, Server
from wsproto.utilities import RemoteProtocolError

from envoy_flask.blueprints.access import visitors_too
from envoy_flask.blueprints.chat.chat_page import chat_url, read
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.viewing import is_recheck, watched
from envoy_flask.chats import commands
from envoy_flask.errors import Unavailable
from envoy_flask.live.frames import encode
from envoy_flask.live.hub import HEARTBEAT_SECONDS
from envoy_flask.live.sockets import NonBlockingSocket, packet

bp = Blueprint("socket", __name__)
sock = Sock()

# The page then reconnects, with the cookie that it has by then.
LIFETIME_SECONDS = 15 * 60
_NUDGE, _HEARTBEAT = packet('{"sidebar":true}'), packet("{}")


@bp.before_request
def prepare() -> None:
    """Refuse while HTTP can still say why, and then hand flask-sock a `NonBlockingSocket`."""
    if is_recheck():
        return
    chat_id = (request.view_args or {}).get("chat_id")
    rt.hub.check_room(person().is_visitor or not chat_id)
    if chat_id:
        commands.get(rt.chats, person(), chat_id)
    environ = request.environ
    key = next((key for key in ("werkzeug.socket", "gunicorn.socket") if key in environ), None)
    if key is None:
        raise Unavailable("This server cannot hold a socket. Use gunicorn, or poll for frames.")
    has_cap = rt.hub.fits_threads or "max_sockets" in rt.settings.model_fields_set
    if key == "gunicorn.socket" and not has_cap:
        # gunicorn has one thread unless told otherwise, so a single page could hang the host.
        raise Unavailable("Sockets need Envoy's gunicorn hooks, or ENVOY_MAX_SOCKETS. Pages poll.")
    environ[key] = NonBlockingSocket(environ[key])
    # Compression would cost each socket a zlib state, and each frame a pass for each socket.
    environ.pop("HTTP_SEC_WEBSOCKET_EXTENSIONS", None)


@bp.errorhandler(RemoteProtocolError)
def refuse_handshake(error: RemoteProtocolError) -> Response:
    return Response(f"This is not a websocket handshake: {error}.", 400, mimetype="text/plain")


@sock.route("/chats/<chat_id>/live", bp=bp)  # type: ignore[untyped-decorator]
@visitors_too
def live(socket: Server, chat_id: str) -> None:
    """The first frame holds what changed after the revision `since`, or the whole last page."""
    with _held(socket, nudges="sidebar" in request.args), rt.hub.slot(person().is_visitor):
        revision = _catch_up(socket, chat_id)
        with rt.hub.watch(socket.sock, chat_id, chat_url(chat_id), revision, person()):
            end = time.monotonic() + LIFETIME_SECONDS
            while (left := end - time.monotonic()) > 0:
                socket.receive(left)


@sock.route("/live", bp=bp)  # type: ignore[untyped-decorator]
def sidebar(socket: Server) -> None:
    """It says only that the sidebar has changed. The second half of the slots is kept for chats."""
    with _held(socket, nudges=True), rt.hub.slot(for_visitor=True):
        end = time.monotonic() + LIFETIME_SECONDS
        while time.monotonic() < end:
            socket.sock.sendall(_HEARTBEAT)
            socket.receive(HEARTBEAT_SECONDS)


@contextmanager
def _held(socket: Server, *, nudges: bool) -> Iterator[None]:
    socket.max_message_size = 1024
    rt.db.session.remove()
    nudge = partial(socket.sock.sendall, _NUDGE) if nudges and not person().is_visitor else None
    try:
        with suppress(Unavailable), watched(socket.sock.close, nudge):
            yield
    finally:
        with suppress(ConnectionClosed):
            socket.close()
        socket.sock.close()


def _catch_up(socket: Server, chat_id: str) -> int:
    snapshot = read(chat_id)
    socket.send(encode(rt.hub.renderer(chat_url(chat_id), person()).frame(snapshot)))
    return snapshot.chat.revision

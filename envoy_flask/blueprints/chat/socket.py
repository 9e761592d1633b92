"""The socket that keeps a chat's page up to date."""

import time
from contextlib import suppress

from flask import Blueprint, Response, request
from flask_sock import Sock
from simple_websocket import ConnectionClosed, Server
from wsproto.utilities import RemoteProtocolError

from envoy_flask.blueprints.access import visitors_too
from envoy_flask.blueprints.chat.chat_page import chat_url, read
from envoy_flask.blueprints.current import person, rt
from envoy_flask.chats import commands
from envoy_flask.errors import Unavailable
from envoy_flask.live.frames import encode
from envoy_flask.live.sockets import NonBlockingSocket

bp = Blueprint("socket", __name__)
sock = Sock()

# The page then reconnects, and so has to show again that it may watch.
LIFETIME_SECONDS = 15 * 60


@bp.before_request
def prepare() -> None:
    """Refuse while HTTP can still say why, and then hand flask-sock a `NonBlockingSocket`."""
    rt.hub.check_room(person().is_visitor)
    commands.get(rt.chats, person(), (request.view_args or {})["chat_id"])
    environ = request.environ
    key = next((key for key in ("werkzeug.socket", "gunicorn.socket") if key in environ), None)
    if key is None:
        raise Unavailable("This server cannot hold a socket. Use gunicorn, or poll for frames.")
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
    socket.max_message_size = 1024
    rt.db.session.remove()
    try:
        revision = _catch_up(socket, chat_id)
        watch = rt.hub.watch(socket.sock, chat_id, chat_url(chat_id), revision, person().is_visitor)
        with suppress(Unavailable), watch:
            end = time.monotonic() + LIFETIME_SECONDS
            while (left := end - time.monotonic()) > 0:
                socket.receive(left)
    finally:
        with suppress(ConnectionClosed):
            socket.close()
        socket.sock.close()


def _catch_up(socket: Server, chat_id: str) -> int:
    snapshot = read(chat_id)
    socket.send(encode(rt.hub.renderer(chat_url(chat_id)).frame(snapshot)))
    return snapshot.chat.revision

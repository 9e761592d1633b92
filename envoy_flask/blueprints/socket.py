"""The socket that keeps a chat's page up to date."""

from collections.abc import Iterator
from contextlib import suppress

from flask import Blueprint, Response, request
from wsproto.utilities import ProtocolError

from envoy_flask.blueprints.access import visitors_too
from envoy_flask.blueprints.chat_page import chat_url, read
from envoy_flask.blueprints.current import rt, runtime
from envoy_flask.errors import BadInput, Unavailable
from envoy_flask.live.frames import Painter, encode
from envoy_flask.live.hub import Hub
from envoy_flask.live.websocket import WebSocket, packet

bp = Blueprint("socket", __name__)

# The page then reconnects, and so has to show again that it may watch.
LIFETIME_SECONDS = 15 * 60


@bp.route("/chats/<chat_id>/live", websocket=True)
@visitors_too
def live(chat_id: str) -> Response:
    """The first frame holds what changed after the revision `since`, or the whole last page."""
    rt.hub.check_room()
    snapshot, url = read(chat_id), chat_url(chat_id)
    socket = _upgrade()
    first_frame = [packet(encode(Painter(runtime(), url).frame(snapshot)))]
    # The server iterates after the request has ended, so the socket holds none of its resources.
    body = _serve(rt.hub, socket, first_frame, chat_id, url, snapshot.chat.revision)
    return Response(body, direct_passthrough=True)


def _serve(
    hub: Hub, socket: WebSocket, first_frame: list[bytes], chat_id: str, url: str, revision: int
) -> Iterator[bytes]:
    try:
        socket.accept()
        socket.send(first_frame.pop())
        with suppress(Unavailable), hub.watch(socket, chat_id, url, revision):
            socket.hold(LIFETIME_SECONDS)
    finally:
        socket.close()
    # The server's own answer now meets a closed connection, which it takes for a client gone.
    yield b""


def _upgrade() -> WebSocket:
    connection = request.environ.get("gunicorn.socket") or request.environ.get("werkzeug.socket")
    if connection is None:
        raise Unavailable("This server cannot hold a socket. Use gunicorn, or poll for frames.")
    headers = [(name.encode(), value.encode("latin-1")) for name, value in request.headers]
    try:
        return WebSocket(connection, headers)
    except ProtocolError as error:
        raise BadInput(f"This is not a websocket handshake: {error}.") from None

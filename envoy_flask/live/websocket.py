"""The server's end of a websocket that only sends, and whose sender is never made to wait."""

import selectors
import socket
import ssl
import threading
import time
from collections.abc import Iterable
from contextlib import suppress

from wsproto import WSConnection
from wsproto.connection import ConnectionState, ConnectionType
from wsproto.events import AcceptConnection, CloseConnection, Event, Ping, Pong, TextMessage
from wsproto.frame_protocol import FrameProtocol
from wsproto.utilities import ProtocolError

GOING_AWAY = 1001
HEARTBEAT_SECONDS = 25.0
MAX_BACKLOG_BYTES = 256 * 1024

_NOT_READY = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
# The default selector would cost a second file descriptor for each socket.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


def packet(text: str) -> bytes:
    """Text as it goes over the wire. Without compression, that is the same for every client."""
    return bytes(FrameProtocol(client=False, extensions=[]).send_data(text))


class WebSocket:
    def __init__(self, connection: socket.socket, headers: Iterable[tuple[bytes, bytes]]) -> None:
        """Raises wsproto's `ProtocolError` if the headers are no handshake."""
        self._connection = connection
        self._protocol = WSConnection(ConnectionType.SERVER)
        self._protocol.initiate_upgrade_connection(list(headers), "/")
        self._backlog = bytearray()
        self._queued_behind = 0
        self._lock = threading.RLock()
        self.closed = False

    def accept(self) -> None:
        self._connection.setblocking(False)
        self._send_event(AcceptConnection())

    @property
    def is_behind(self) -> bool:
        return bool(self._backlog) and not self.closed

    def send(self, data: bytes) -> None:
        """A client that lets too much pile up is dropped. It catches up when it reconnects."""
        with self._lock:
            # One large frame is no fault of the client's, so only what queues behind it counts.
            if self._queued_behind > MAX_BACKLOG_BYTES:
                self._drop()
            self._queued_behind = self._queued_behind + len(data) if self._backlog else 0
            self._backlog += data
            self.flush()

    def flush(self) -> None:
        with self._lock:
            try:
                while self._backlog and not self.closed:
                    del self._backlog[: self._connection.send(self._backlog)]
            except _NOT_READY:
                return
            except OSError:
                self._drop()
            self._backlog.clear()
            self._queued_behind = 0

    def hold(self, seconds: float) -> None:
        """Answer and send pings until the client leaves or falls silent, or the time is up."""
        end = time.monotonic() + seconds
        answered = True
        with _Selector() as selector:
            selector.register(self._connection, selectors.EVENT_READ)
            while not self.closed and time.monotonic() < end:
                if selector.select(HEARTBEAT_SECONDS):
                    self._receive()
                    answered = True
                elif answered:
                    answered = False
                    self._send_event(Ping())
                    # A page's script cannot see pings, and has to notice a dead line too.
                    self.send(packet("{}"))
                else:
                    return

    def close(self) -> None:
        with self._lock:
            if self._protocol.state is ConnectionState.OPEN:
                self._send_event(CloseConnection(GOING_AWAY))
            self._drop()

    def _receive(self) -> None:
        with self._lock:
            try:
                self._protocol.receive_data(self._connection.recv(4096) or None)
                for event in self._protocol.events():
                    if isinstance(event, Ping):
                        self._send_event(event.response())
                    elif not isinstance(event, Pong | TextMessage):
                        self._send_event(CloseConnection(GOING_AWAY))
                        self._drop()
            except _NOT_READY:
                return
            except (OSError, ProtocolError):
                self._drop()

    def _send_event(self, event: Event) -> None:
        with self._lock, suppress(ProtocolError):
            self.send(self._protocol.send(event))

    def _drop(self) -> None:
        # The server that accepted the connection closes it. This also wakes `hold`.
        if not self.closed:
            self.closed = True
            with suppress(OSError):
                self._connection.shutdown(socket.SHUT_RDWR)

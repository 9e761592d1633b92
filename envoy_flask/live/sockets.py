"""The connection under a websocket, wrapped so that whoever writes to it is never made to wait."""

import selectors
import socket
import ssl
import threading
from contextlib import suppress

from wsproto.frame_protocol import FrameProtocol

MAX_BACKLOG_BYTES = 256 * 1024

_NOT_READY = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
# The default selector would cost a second file descriptor for each socket.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


def packet(text: str) -> bytes:
    """Text as it goes over the wire. Without compression, that is the same for every client."""
    return bytes(FrameProtocol(client=False, extensions=[]).send_data(text))


class NonBlockingSocket:
    """Given to flask-sock as its socket, so that its writes and the broadcaster's never mix."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._backlog = bytearray()
        self._queued_behind = 0
        self._lock = threading.RLock()
        self.closed = False
        connection.setblocking(False)

    @property
    def is_behind(self) -> bool:
        return bool(self._backlog) and not self.closed

    def fileno(self) -> int:
        return self._connection.fileno()

    def recv(self, size: int) -> bytes:
        with _Selector() as selector:
            while not self.closed:
                with self._lock, suppress(*_NOT_READY):
                    return self._connection.recv(size)
                if not selector.get_map():
                    selector.register(self._connection, selectors.EVENT_READ)
                selector.select()
        return b""

    def sendall(self, data: bytes) -> None:
        """A client that lets too much pile up is dropped. It catches up when it reconnects."""
        with self._lock:
            # One large frame is no fault of the client's, so only what queues behind it counts.
            if self._queued_behind > MAX_BACKLOG_BYTES:
                self.close()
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
                self.close()
            self._backlog.clear()
            self._queued_behind = 0

    def close(self) -> None:
        """Wakes `recv`. The descriptor is left to the server that accepted the connection."""
        with self._lock, suppress(OSError):
            if not self.closed:
                self.closed = True
                self._connection.shutdown(socket.SHUT_RDWR)

"""A TCP proxy on loopback that can stand in for a bad network before a server of our own."""

import socket
import threading
import time
from contextlib import suppress
from typing import Self


class _Link:
    def __init__(self, client: socket.socket, server: socket.socket) -> None:
        self.client, self.server = client, server
        self.is_silent = self.loses_the_answer = False

    def close(self) -> None:
        for end in (self.client, self.server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()


class TcpProxy:
    def __init__(self, target_port: int) -> None:
        self._target = target_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self._links: set[_Link] = set()
        self.latency = 0.0
        """Seconds added to each round trip."""
        self.commits_to_lose = 0
        """So many of the next COMMITs arrive, and their connections end before the answer."""

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        for link in self._links.copy():
            link.close()

    def silence(self) -> None:
        """The open connections stay open and pass nothing more. New ones work."""
        for link in self._links.copy():
            link.is_silent = True

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._connect, args=(client,), daemon=True).start()

    def _connect(self, client: socket.socket) -> None:
        try:
            link = _Link(client, socket.create_connection(("127.0.0.1", self._target)))
        except OSError:
            client.close()
            return
        for end in (client, link.server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._links.add(link)
        threading.Thread(target=self._pass, args=(link, link.server, client), daemon=True).start()
        self._pass(link, client, link.server)

    def _pass(self, link: _Link, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(65_536):
                if source is link.server and link.loses_the_answer:
                    break
                if source is link.client and self.commits_to_lose and b"COMMIT\0" in data:
                    self.commits_to_lose -= 1
                    link.loses_the_answer = True
                if source is link.client and self.latency:
                    time.sleep(self.latency)
                if not link.is_silent:
                    sink.sendall(data)
        if not link.is_silent or source is link.client:
            self._links.discard(link)
            link.close()

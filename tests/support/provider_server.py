"""A model provider on loopback that speaks all three wire protocols, and is strict.

    with ProviderServer() as server:
        server.script(Reply(calls=[("find_order", {"order_id": 7})]), Reply("It has shipped."))
        ...  # configure the app with server.env, and send a message
        assert server.requests[1].results == [{"status": "shipped"}]

A request that the real provider would refuse gets its 400 or 401, and is noted in `refusals`.
With nothing scripted, the reply is "OK.".
"""

import json
import select
import socket
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.provider_server_requests import Received
from tests.support.provider_server_rules import Refused, check
from tests.support.provider_server_streams import PIECE, error_body, events

KEYS = {"anthropic": "sk-ant-loopback-key", "openai": "sk-openai-loopback-key"}
PROTOCOLS = {"/v1/messages": "messages", "/chat/completions": "chat", "/responses": "responses"}


@dataclass
class Reply:
    text: str | list[str] = ""
    """Each piece of a list is one event."""
    calls: list[tuple[str, dict | str]] = field(default_factory=list)
    reasoning: str = ""
    searches: list[str] = field(default_factory=list)
    """Queries of web searches that the provider runs itself."""
    stop: str | None = None
    """`stop`, `tool_calls`, `length`, `refusal` or `pause`; by default what the content implies."""
    usage: tuple[int, int] | None = (10, 5)
    pause_after: int | None = None
    """Go silent after this many pieces of text, until `resume()`. 0 holds back the headers too."""
    delay: float = 0
    status: int = 200
    error: str | None = None
    """The message of an HTTP failure; with status 200, of a failure after the text."""
    retry_after: float | str | None = None
    end_early: bool = False
    raw: bytes | None = None
    """The whole body, or an iterable of chunks, in place of a generated one."""
    headers: dict[str, str] = field(default_factory=dict)
    paused: threading.Event = field(default_factory=threading.Event)
    disconnected: threading.Event = field(default_factory=threading.Event)
    resumed: threading.Event = field(default_factory=threading.Event)

    def resume(self):
        self.resumed.set()


class ProviderServer:
    def __init__(self, tls=None):
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.provider = self
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_port}"
        self.env = {
            "ANTHROPIC_API_KEY": KEYS["anthropic"],
            "ANTHROPIC_BASE_URL": self.url,
            "OPENAI_API_KEY": KEYS["openai"],
            "OPENAI_BASE_URL": f"{self.url}/v1",
        }
        self.released = threading.Event()
        self.reset()

    def reset(self):
        """Forget everything, and hang up on replies that are still paused."""
        self.released.set()
        self.released = threading.Event()
        self.requests = []
        self.refusals = []
        self.listings = []
        self.connections = set()
        self.respond = None
        self.models = ["model-large", "model-small"]
        self.keys = None
        """The keys to accept; by default any."""
        self._queue = deque()

    def script(self, *replies):
        self._queue.extend(replies)

    def reply_to(self, request):
        with suppress(IndexError):
            return self._queue.popleft()
        return self.respond(request) if self.respond else Reply("OK.")

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        # Wakes the serving thread, which would otherwise have to poll to end promptly.
        with suppress(OSError):
            self._http.socket.shutdown(socket.SHUT_RDWR)
        self._http.shutdown()
        self._http.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(OSError):
            super().handle()

    def do_GET(self):
        provider = self.server.provider
        provider.listings.append(self._headers())
        if not self.path.partition("?")[0].endswith("/models"):
            self._json(404, {"error": {"message": f"No route {self.path}"}})
        elif self._authorized("chat"):
            models = [m if isinstance(m, dict) else {"id": m} for m in provider.models]
            self._json(200, {"data": models})

    def do_POST(self):
        provider = self.server.provider
        content = self.rfile.read(int(self.headers["content-length"]))
        if self.path.endswith("/messages") and len(content) > 32_000_000:
            provider.refusals.append("messages: request_too_large")
            self._json(413, {"type": "error", "error": {"type": "request_too_large"}})
            return
        provider.connections.add(self.client_address)
        body = json.loads(content, parse_constant=int)  # NaN and Infinity are not JSON.
        protocol = next((name for end, name in PROTOCOLS.items() if self.path.endswith(end)), None)
        if protocol is None:
            self._json(404, {"error": {"message": f"No route {self.path}"}})
            return
        request = Received(protocol, self.path, body, self._headers())
        provider.requests.append(request)
        if not self._authorized(protocol):
            return
        try:
            check(request)
        except Refused as refusal:
            provider.refusals.append(f"{protocol}: {refusal}")
            self._json(400, error_body(protocol, 400, str(refusal)))
            return
        released = provider.released
        reply = provider.reply_to(request)
        try:
            self._answer(request, reply, released)
        except OSError:
            self.close_connection = True
            reply.disconnected.set()

    def _headers(self):
        return {name.lower(): value for name, value in self.headers.items()}

    def _authorized(self, protocol):
        provider = self.server.provider
        key = self.headers["x-api-key"] or self.headers.get("authorization", "")[len("Bearer ") :]
        if provider.keys is None or key in provider.keys:
            return True
        provider.refusals.append(f"{protocol}: bad key")
        self._json(401, error_body(protocol, 401, f"Incorrect API key provided: {key}"))
        return False

    def _answer(self, request, reply, released):
        if reply.pause_after == 0:
            self._pause(reply, released)
        headers = dict(reply.headers)
        if reply.retry_after is not None:
            headers["Retry-After"] = str(reply.retry_after)
        if reply.status != 200 and reply.raw is None:
            body = error_body(request.protocol, reply.status, reply.error or "Scripted failure.")
            self._json(reply.status, body, headers)
            return
        streamed = {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}
        self._begin(reply.status, streamed | headers)
        chunks = [reply.raw] if isinstance(reply.raw, bytes) else reply.raw
        pieces = 0
        for chunk in events(request, reply) if chunks is None else chunks:
            if chunk is PIECE:
                pieces += 1
                if pieces == reply.pause_after:
                    self._pause(reply, released)
                if reply.delay:
                    released.wait(reply.delay)
            elif chunk:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def _pause(self, reply, released):
        reply.paused.set()
        watch = select.poll()
        watch.register(self.connection, select.POLLIN)
        while not reply.resumed.wait(0.01):
            # The client has nothing more to send, so a readable socket is a closed one.
            if released.is_set() or watch.poll(0):
                raise ConnectionResetError

    def _json(self, status, body, headers=None):
        content = json.dumps(body).encode()
        sized = {"Content-Type": "application/json", "Content-Length": str(len(content))}
        self._begin(status, sized | (headers or {}))
        self.wfile.write(content)

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

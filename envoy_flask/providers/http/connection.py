"""HTTP connections to a provider: kept between requests, and cut from another thread on Stop."""

import socket
import ssl
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any

import httpcore2
import httpx2

from envoy_flask.providers import failures
from envoy_flask.providers.base import Cancel, ProviderError
from envoy_flask.providers.http.chunks import JoinedChunks
from envoy_flask.providers.http.proxies import proxy_for

_CONNECT_SECONDS = 10
_MAX_ERROR_BYTES = 64_000
_READ_BYTES = 65_536
_EAGER_READS = 5
_IDLE_SECONDS = 30
_MOST_IDLE = 64
_LAST_BYTES_SECONDS = 0.05
_BROKEN = (httpcore2.ReadError, httpcore2.WriteError, httpcore2.RemoteProtocolError)
_WOULD_WAIT = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class ConnectionPool:
    """One provider's idle connections."""

    def __init__(self, tls: ssl.SSLContext) -> None:
        self._tls = tls
        self._idle: deque[tuple[float, Connection]] = deque()
        self._lock = threading.Lock()
        weakref.finalize(self, _close_all, self._idle)

    @contextmanager
    def borrow(
        self, cancel: Cancel, silence: float, gather: float = 0, setting: str = ""
    ) -> Iterator["Connection"]:
        """Lend a connection for one request. Errors cite the timeout `silence` as `setting`."""
        with self._lock:
            while self._idle and self._idle[0][0] < time.monotonic() - _IDLE_SECONDS:
                self._idle.popleft()[1].close()
            connection = self._idle.pop()[1] if self._idle else Connection(self._tls)
        connection.begin(cancel, silence, gather)
        try:
            with _as_provider_errors(silence, setting):
                yield connection
        finally:
            with self._lock:
                if connection.end() and len(self._idle) < _MOST_IDLE:
                    self._idle.append((time.monotonic(), connection))
                else:
                    connection.close()


def _close_all(idle: deque[tuple[float, "Connection"]]) -> None:
    for _, connection in idle:
        connection.close()


@contextmanager
def _as_provider_errors(silence: float, setting: str) -> Iterator[None]:
    try:
        yield
    except (httpcore2.ConnectError, httpcore2.ConnectTimeout, httpcore2.ProxyError) as error:
        raise ProviderError("timeout", f"Could not connect to the provider: {error}") from None
    except httpcore2.TimeoutException:
        limit = f"{silence:g} s ({setting})" if setting else f"{silence:g} s"
        raise ProviderError("timeout", f"The provider was silent for {limit}.") from None
    except (httpx2.InvalidURL, httpcore2.UnsupportedProtocol):
        raise ProviderError("invalid_request", "The provider's address is not a URL.") from None
    except (httpcore2.LocalProtocolError, httpx2.LocalProtocolError):  # These quote the header.
        raise ProviderError("invalid_request", "An extra header is not valid in HTTP.") from None
    except (httpcore2.NetworkError, httpcore2.ProtocolError, httpx2.RequestError):
        raise ProviderError("ended_early", "The connection to the provider broke.") from None


def read_at_most(response: httpx2.Response, limit: int) -> bytes:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) >= limit:
            break
    return bytes(body[:limit])


def _accepted(response: httpx2.Response) -> httpx2.Response:
    if not response.is_success:
        text = read_at_most(response, _MAX_ERROR_BYTES).decode(errors="replace")
        retry_after = response.headers.get("retry-after")
        raise failures.from_response(response.status_code, text, retry_after)
    if response.headers.get("content-type", "").startswith("text/html"):
        problem = "The address answered with a web page, not an API."
        raise ProviderError("invalid_request", f"{problem} It may lack a path such as /v1.")
    return response


def _proxy(url: httpx2.URL) -> httpcore2.Proxy | None:
    if (address := proxy_for(url)) is None:
        return None
    proxy = httpx2.Proxy(address)
    return httpcore2.Proxy(str(proxy.url), proxy.raw_auth)


class Connection(httpx2.BaseTransport, httpcore2.NetworkBackend, httpcore2.NetworkStream):
    """One connection, as a transport. It is its own network backend, to get at the socket."""

    def __init__(self, tls: ssl.SSLContext) -> None:
        self._tls, self._lock = tls, threading.Lock()
        self._socket: socket.socket | None = None
        self._pool: httpcore2.ConnectionPool | None = None
        self._cancel: Cancel | None = None
        self._silence = self._gather = 0.0
        self._reads = 0
        self._fault: httpcore2.ReadError | None = None
        self._is_encrypted = self._is_behind = self._is_finished = False
        self.client = httpx2.Client(transport=self)
        self.sdk: Any = None
        """A provider's own client around `client`, which is slow to build."""

    def begin(self, cancel: Cancel, silence: float, gather: float) -> None:
        self._cancel, self._silence, self._gather = cancel, silence, gather
        self._is_finished = False

    def finish(self, chunks: Iterator[bytes]) -> None:
        """Read what follows a reply's last event, so that the connection can serve again."""
        self._silence, self._gather = _LAST_BYTES_SECONDS, 0
        with suppress(httpcore2.TimeoutException, httpx2.RequestError, *_BROKEN):
            if next(islice(chunks, _EAGER_READS, None), None) is None:
                self._answer.close()
                self._is_finished = True

    def end(self) -> bool:
        """End the request. Returns whether the connection can be reused."""
        with self._lock:
            cancel, self._cancel = self._cancel, None
        return bool(self._is_finished and self._socket and cancel and not cancel.is_set())

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        assert self._cancel
        self._pool = self._pool or httpcore2.ConnectionPool(
            self._tls, _proxy(request.url), network_backend=self
        )
        url, headers, body = str(request.url), request.headers.raw, request.read()
        sent = httpcore2.Request(request.method, url, headers=headers, content=body)
        timeout = httpx2.Timeout(self._silence, connect=min(self._silence, _CONNECT_SECONDS))
        sent.extensions = {"timeout": timeout.as_dict()}
        kept = self._socket
        self._cancel.on_set(partial(self._cut, self._cancel))
        try:
            answer = self._pool.handle_request(sent)
        except _BROKEN:
            if kept is None or self._cancel.is_set():
                raise
            # The server closed the idle connection as the request went out.
            answer = self._pool.handle_request(sent)
        self._answer = answer
        # h11 accepts no other encoding than "chunked".
        self._incoming.begin_body(is_chunked="transfer-encoding" in httpx2.Headers(answer.headers))
        chunks = answer.iter_stream()
        return _accepted(httpx2.Response(answer.status, headers=answer.headers, content=chunks))

    def connect_tcp(self, *args: Any, **options: Any) -> "Connection":
        self.close()
        self._stream = httpcore2.SyncBackend().connect_tcp(*args, **options)
        self._is_encrypted, self._fault = False, None
        # A duplicate stays valid when TLS takes over the original.
        self._socket = self._stream.get_extra_info("socket").dup()
        if self._cancel and self._cancel.is_set():
            self._cut(self._cancel)
        return self

    def start_tls(self, *args: Any, **options: Any) -> "Connection":
        self._stream = self._stream.start_tls(*args, **options)
        self._is_encrypted = True
        return self

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._reads, self._incoming = 0, JoinedChunks(self._receive)
        self._stream.write(buffer, timeout)

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._incoming.read()

    def _receive(self) -> bytes:
        # Tokens gather in the socket: waking a thread costs several times more than parsing one.
        # The first tokens never wait. Nor does the rest of what was too much for one read.
        self._reads += 1
        if self._reads > _EAGER_READS and self._cancel and not self._is_behind:
            self._cancel.wait(self._gather)
        data = b"" if self._fault else self._at_hand()
        if self._fault and not data:
            raise self._fault
        data = data or self._stream.read(_READ_BYTES, self._silence)
        self._is_behind = len(data) >= _READ_BYTES
        return data

    def _at_hand(self) -> bytes:
        """All that has arrived. TLS hands it over a record at a time, which is often one token."""
        data = b""
        try:
            while len(data) < _READ_BYTES and (more := self._stream.read(_READ_BYTES, 0)):
                data += more
                if not self._is_encrypted:
                    break
        except httpcore2.ReadError as error:
            # A socket reports a fault once, and after that looks as if it had ended well.
            if not isinstance(error.__cause__, _WOULD_WAIT):
                self._fault = error
        return data

    def _cut(self, cancel: Cancel) -> None:
        """Shutting the socket down is the only way to wake a read that is blocked."""
        with self._lock, suppress(OSError):
            if self._socket and cancel is self._cancel:
                self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        with self._lock:
            if self._socket:
                self._stream.close()
                self._socket.close()
            self._socket = None

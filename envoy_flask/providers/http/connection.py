"""One HTTP connection to a provider, which another thread can cut."""

import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpcore2
import httpx2

from envoy_flask.providers import failures
from envoy_flask.providers.base import Cancel, ProviderError

_CONNECT_SECONDS = 10
_MAX_ERROR_BYTES = 64_000
_EAGER_READS = 5


@contextmanager
def connect(
    tls: ssl.SSLContext, cancel: Cancel, silence: float, gather: float = 0, setting: str = ""
) -> Iterator[httpx2.Client]:
    """A client for one request, failing with `ProviderError`. `setting` is `silence`'s name."""
    line = _Line(tls, cancel, gather)
    timeout = httpx2.Timeout(silence, connect=min(silence, _CONNECT_SECONDS))
    try:
        with httpx2.Client(transport=line, timeout=timeout) as client:
            yield client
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
    address = getproxies().get(url.scheme) or getproxies().get("all")
    if not address or proxy_bypass(url.netloc.decode()):
        return None
    proxy = httpx2.Proxy(address if "://" in address else f"http://{address}")
    return httpcore2.Proxy(str(proxy.url), proxy.raw_auth)


class _Line(httpx2.BaseTransport, httpcore2.NetworkBackend, httpcore2.NetworkStream):
    """A transport of one connection. It is its own network backend, and so has the socket."""

    def __init__(self, tls: ssl.SSLContext, cancel: Cancel, gather: float) -> None:
        self._tls, self._cancel, self._gather, self._reads = tls, cancel, gather, 0
        self._lock = threading.Lock()
        self._socket: socket.socket | None = None

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        pool = httpcore2.ConnectionPool(self._tls, _proxy(request.url), network_backend=self)
        url, headers, body = str(request.url), request.headers.raw, request.read()
        sent = httpcore2.Request(request.method, url, headers=headers, content=body)
        sent.extensions = request.extensions
        answer = pool.handle_request(sent)
        chunks = answer.iter_stream()
        return _accepted(httpx2.Response(answer.status, headers=answer.headers, content=chunks))

    def connect_tcp(self, *args: Any, **options: Any) -> "_Line":
        self._stream = httpcore2.SyncBackend().connect_tcp(*args, **options)
        # A duplicate stays valid when TLS takes over the original.
        self._socket = self._stream.get_extra_info("socket").dup()
        self._cancel.on_set(self.cut)
        return self

    def start_tls(self, *args: Any, **options: Any) -> "_Line":
        self._stream = self._stream.start_tls(*args, **options)
        return self

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._reads = 0
        self._stream.write(buffer, timeout)

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        # Tokens gather in the socket: waking a thread costs several times more than parsing one.
        # The first tokens never wait. Nor does data at hand, as TLS hands over a record at a time.
        self._reads += 1
        if self._reads > _EAGER_READS and not self._stream.get_extra_info("is_readable"):
            self._cancel.wait(self._gather)
        return self._stream.read(max_bytes, timeout)

    def cut(self) -> None:
        """Shutting the socket down is the only way to wake a read that is blocked."""
        with self._lock, suppress(OSError):
            if self._socket:
                self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        with self._lock:
            if self._socket:
                self._stream.close()
                self._socket.close()
            self._socket = None

"""One HTTP connection to a provider, which another thread can cut."""

import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

import httpx2

from envoy_flask.providers import failures
from envoy_flask.providers.base import Cancel, ProviderError

_CONNECT_SECONDS = 10
_MAX_ERROR_BYTES = 64_000
_EAGER_READS = 4


@contextmanager
def connect(
    tls: ssl.SSLContext, cancel: Cancel, silence: float, gather: float = 0, setting: str = ""
) -> Iterator[httpx2.Client]:
    """A client for one request. It raises `ProviderError` for every failure, and never redirects.

    No pool is shared, so no stream waits for another, and the socket is known from the start:
    shutting it down is the only way to wake a read that is blocked. `setting` is where
    `silence` comes from, for the message.
    """
    line = _Line(cancel)
    cancel.on_set(line.cut)
    try:
        with httpx2.Client(
            verify=tls,
            timeout=httpx2.Timeout(silence, connect=min(silence, _CONNECT_SECONDS)),
            follow_redirects=False,
            event_hooks={
                "request": [line.watch],
                "response": [_refuse_failure, _gathering(gather)],
            },
        ) as client:
            yield client
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
        raise ProviderError("timeout", f"Could not connect to the provider: {error}") from None
    except httpx2.TimeoutException:
        limit = f"{silence:g} s ({setting})" if setting else f"{silence:g} s"
        raise ProviderError("timeout", f"The provider was silent for {limit}.") from None
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol):
        raise ProviderError("invalid_request", "The provider's address is not a URL.") from None
    except httpx2.LocalProtocolError:  # Its text would quote the header.
        raise ProviderError("invalid_request", "An extra header is not valid in HTTP.") from None
    except httpx2.RequestError:
        raise ProviderError("ended_early", "The connection to the provider broke.") from None
    finally:
        line.close()


def read_at_most(response: httpx2.Response, limit: int) -> bytes:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) >= limit:
            break
    return bytes(body[:limit])


def _refuse_failure(response: httpx2.Response) -> None:
    if not response.is_success:
        text = read_at_most(response, _MAX_ERROR_BYTES).decode(errors="replace")
        retry_after = response.headers.get("retry-after")
        raise failures.from_response(response.status_code, text, retry_after)
    if response.headers.get("content-type", "").startswith("text/html"):
        raise ProviderError(
            "invalid_request",
            "The address answered with a web page, not an API. It may lack a path such as /v1.",
        )


def _gathering(seconds: float) -> Callable[[httpx2.Response], None]:
    """Let tokens gather in the socket: waking a thread costs several times more than parsing one.

    The first reads never wait, so the first token is not delayed. Nor does a read with data at
    hand, since TLS hands over only one record at a time.
    """

    def slow_down(response: httpx2.Response) -> None:
        stream = response.extensions["network_stream"]
        read, reads = stream.read, count()

        def gathered(max_bytes: int, timeout: float | None = None) -> Any:
            if next(reads) >= _EAGER_READS and not stream.get_extra_info("is_readable"):
                time.sleep(seconds)
            return read(max_bytes, timeout)

        if seconds:
            stream.read = gathered

    return slow_down


class _Line:
    """Holds a duplicate of the socket, which stays valid when TLS takes over the original."""

    def __init__(self, cancel: Cancel) -> None:
        self._cancel = cancel
        self._lock = threading.Lock()
        self._socket: socket.socket | None = None

    def watch(self, request: httpx2.Request) -> None:
        request.extensions["trace"] = self._trace

    def cut(self) -> None:
        with self._lock, suppress(OSError):
            if self._socket:
                self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        with self._lock:
            if self._socket:
                self._socket.close()
            self._socket = None

    def _trace(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith("connect_tcp.complete"):
            self._socket = info["return_value"].get_extra_info("socket").dup()
            if self._cancel.is_set():
                self.cut()

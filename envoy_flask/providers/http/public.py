"""Fetching from an address that a stranger named, which must not lead inside the network."""

import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

import httpcore2
import httpx2

_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Not every supported Python knows that these are special.
_SPECIAL = [ip_network(each) for each in ("192.0.0.0/24", "192.88.99.0/24", "2002::/16")]
_HEADERS = {"accept": "application/json", "accept-encoding": "identity"}


class NotFetched(Exception):
    """The message gives the cause, and nothing that the other side sent."""


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if address in _NAT64:
        return is_public(IPv4Address(address.packed[-4:]))
    if address.version == 6 and address not in _UNICAST:
        return False
    is_special = address.is_multicast or any(address in network for network in _SPECIAL)
    return address.is_global and not is_special


def fetch_public(url: httpx2.URL, *, max_bytes: int, seconds: float) -> bytes:
    """The body of a 200 answer. No proxy is used, since it would look the name up again."""
    if url.scheme != "https":
        raise NotFetched("Its address must begin with https://.")
    headers = _HEADERS | {"host": url.netloc.decode(), "user-agent": "envoy-flask"}
    tls = httpx2.create_ssl_context()
    try:
        with (
            httpcore2.ConnectionPool(tls, network_backend=_PublicConnection(seconds)) as pool,
            pool.stream("GET", str(url), headers=list(headers.items())) as response,
        ):
            return _body(response, max_bytes)
    except (httpcore2.TimeoutException, TimeoutError):
        raise NotFetched(f"It did not arrive within {seconds:g} seconds.") from None
    except (httpcore2.NetworkError, httpcore2.ProtocolError) as error:
        if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in error.args):
            raise NotFetched("Its host's certificate is not trusted.") from None
        raise NotFetched("The connection to its host failed.") from None


def _body(response: httpcore2.Response, max_bytes: int) -> bytes:
    if response.status != 200:
        advice = " Redirects are not followed." * (300 <= response.status < 400)
        raise NotFetched(f"Its host answered {response.status}.{advice}")
    body = bytearray()
    for chunk in response.iter_stream():
        body += chunk
        if len(body) > max_bytes:
            raise NotFetched(f"It is larger than {max_bytes:,} bytes.")
    return bytes(body)


def _public_addresses(host: str, port: int, seconds: float) -> list[str]:
    # A lookup has no timeout of its own, so it runs in a thread that can be left behind.
    thread = ThreadPoolExecutor(1, "envoy-lookup")
    lookup = thread.submit(socket.getaddrinfo, host, port, type=socket.SOCK_STREAM)
    thread.shutdown(wait=False)
    try:
        addresses = [str(found[4][0]) for found in lookup.result(seconds)]
    except (socket.gaierror, UnicodeError):
        addresses = []
    if not addresses or not all(is_public(ip_address(each)) for each in addresses):
        # One message for both, so that nobody learns which names exist inside the network.
        raise NotFetched("Its host is unknown, or is not at a public address.")
    return addresses


class _PublicConnection(httpcore2.NetworkBackend, httpcore2.NetworkStream):
    """Connects to the very address that was checked, and holds every step to one deadline."""

    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds

    def _time_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> "_PublicConnection":
        addresses = _public_addresses(host, port, self._time_left())
        while True:
            address = addresses.pop(0)
            share = self._time_left() / (2 if addresses else 1)
            try:
                self._stream = httpcore2.SyncBackend().connect_tcp(address, port, share)
                return self
            except (httpcore2.ConnectError, httpcore2.ConnectTimeout):
                if not addresses:
                    raise

    def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> "_PublicConnection":
        self._stream = self._stream.start_tls(ssl_context, server_hostname, self._time_left())
        return self

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._stream.read(max_bytes, self._time_left())

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._stream.write(buffer, self._time_left())

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)

    def close(self) -> None:
        self._stream.close()

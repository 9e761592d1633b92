"""Joining chunks changes nothing that the HTTP library makes of an answer."""

import random
import socket
import ssl
import struct
from concurrent.futures import ThreadPoolExecutor

import h11
import pytest

from envoy_flask.providers.base import Cancel, ProviderError
from envoy_flask.providers.http.chunks import JoinedChunks
from envoy_flask.providers.http.connection import ConnectionPool

HEADS = [
    b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n",
    b"HTTP/1.1 200 OK\ntransfer-encoding: chunked\n\n",
    b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n",
    b"HTTP/1.1 200 OK\r\n\r\n",
]
PAYLOADS = [b"data: {}\n\n", b"\r\n", b"1\r\na\r\n", b"0\r\n\r\n", b"x" * 300]
ODD = [b"1;name=value\r\na\r\n", b"000001\r\na\r\n", b"2\r\nabcd\r\n", b"zz\r\n", b"\r\n"]
ENDS = [b"0\r\n\r\n", b"00\r\n\r\n", b"0\r\ntrailer: yes\r\n\r\n", b"", b"5\r\nab"]


def chunk(payload):
    return b"%X\r\n%b\r\n" % (len(payload), payload)


def parsed(packets, *, joined):
    """The pieces of the body, and whether the answer ended well."""
    packets, pieces = iter(packets), []
    incoming = JoinedChunks(lambda: next(packets, b""))
    client = h11.Connection(h11.CLIENT)
    client.send(h11.Request(method="GET", target="/", headers=[("host", "provider")]))
    client.send(h11.EndOfMessage())
    try:
        while not isinstance(event := client.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                client.receive_data(incoming.read() if joined else next(packets, b""))
            elif isinstance(event, h11.Response):
                incoming.begin_body(is_chunked=bool(event.headers))
            elif isinstance(event, h11.Data):
                pieces.append(bytes(event.data))
    except h11.RemoteProtocolError:
        return pieces, False
    return pieces, True


@pytest.mark.parametrize("seed", range(3))
def test_answer_is_the_same_however_it_is_framed_and_split(seed):
    rng = random.Random(seed)
    for _ in range(300):
        body = [chunk(payload) for payload in rng.choices(PAYLOADS, k=6)]
        body.insert(rng.randrange(6), rng.choice([*ODD, chunk(b"y" * 70_000), *[b""] * 6]))
        wire = b"".join([rng.choice(HEADS), *body, rng.choice(ENDS)])
        cuts = sorted(rng.sample(range(1, len(wire)), rng.choice([0, 3, 40])))
        packets = [wire[a:b] for a, b in zip([0, *cuts], [*cuts, len(wire)], strict=True)]
        ours, is_whole = parsed(packets, joined=True)
        theirs, should_be_whole = parsed(packets, joined=False)
        assert (b"".join(ours), is_whole) == (b"".join(theirs), should_be_whole), wire


def test_data_does_not_wait_for_the_line_break_that_ends_its_chunk():
    packets = [HEADS[0], b"1\r\na", b"\r\n" + chunk(b"b")]
    incoming = JoinedChunks(lambda: packets.pop(0))
    incoming.read()
    incoming.begin_body(is_chunked=True)
    assert (incoming.read(), len(packets)) == (b"1\r\na", 1)


def test_chunks_that_arrive_together_are_one_and_none_waits_for_a_later_one():
    packets = [HEADS[0] + chunk(b"a") + chunk(b"b") + b"1\r", b"\nc\r\n", ENDS[0]]
    assert parsed(packets, joined=True) == ([b"ab", b"c"], True)


def test_reset_is_not_taken_for_the_end_of_an_answer_that_has_no_length():
    def begin_answer(server):
        peer, _ = server.accept()
        peer.recv(65_536)
        peer.sendall(b"HTTP/1.1 200 OK\r\n\r\nhalf")
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        return peer

    def read(url, peer):
        pool = ConnectionPool(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        with pool.borrow(Cancel(), 30) as connection, connection.client.stream("GET", url) as got:
            peer.result().close()
            got.read()

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as threads:
        server.settimeout(30)
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(ProviderError, match="broke"):
            read(url, threads.submit(begin_answer, server))

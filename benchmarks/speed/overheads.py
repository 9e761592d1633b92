"""What one turn or one call pays: in CPU, for a far database, for TLS, and for the gate."""

import ssl
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from statistics import median

import httpx2
import trustme
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from sqlalchemy import make_url

from benchmarks.speed import reach
from benchmarks.speed.markdown import tokens
from benchmarks.speed.provider import Reply
from benchmarks.speed.servers import USERS, Envoy
from envoy_flask.db.tables.token import issue_token
from envoy_flask.person import SHARED_OWNER
from scripts.services import Postgres, free_port
from scripts.tcp_proxy import TcpProxy

_TRIES, _ROUNDS = 100, 3
_LATENCY_SECONDS = 0.2


async def run() -> None:
    async def once() -> reach.Figures:
        return await _of_a_turn() | await _over_tls() | await _of_the_gate() | await _far_away()

    await reach.print_repeated(once, 1)


async def _short_turns(server: Envoy) -> tuple[float, float]:
    """The milliseconds of CPU for a turn of one token, and to that token. Each has a new chat."""
    tabs = [await server.open_chat(number % USERS) for number in range(_TRIES)]
    before = server.cpu_seconds()
    waits = [(await tab.ask(Reply(tokens(1)))).first_token_seconds for tab in tabs]
    return 1000 * (server.cpu_seconds() - before) / _TRIES, 1000 * median(waits)


async def _of_a_turn() -> reach.Figures:
    async with Envoy() as server:
        return {"a turn of one token: CPU, ms": (await _short_turns(server))[0]}


async def _over_tls() -> reach.Figures:
    authority, figures = trustme.CA(), {}
    with authority.cert_pem.tempfile() as path:
        server = Envoy({"SSL_CERT_FILE": path})
        server.provider.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(server.provider.tls)
        async with server:
            for name, keeps_alive in (("pooled", True), ("closed after each step", False)):
                server.provider.keeps_alive, server.provider.connections = keeps_alive, 0
                cpu, wait = await _short_turns(server)
                figures[f"TLS, {name}: handshakes for {_TRIES} turns"] = float(
                    server.provider.connections
                )
                figures[f"TLS, {name}: CPU a turn, ms"] = cpu
                figures[f"TLS, {name}: first token, ms"] = wait
    return figures


class _BesideABareServer(Envoy):
    def _start(self) -> None:
        super()._start()
        self.bare_port = free_port()
        self._run(
            "bare", sys.executable, "-m", "benchmarks.speed.apps.bare_mcp", str(self.bare_port)
        )
        with self.store.write() as session:
            self.agent = issue_token(
                session, "user-0", "agent", owner=SHARED_OWNER, toolsets=["usual"]
            )


@asynccontextmanager
async def _mcp_client(url: str, token: str) -> AsyncIterator[Client]:
    headers = {"Authorization": f"Bearer {token}"}
    # The retries wait for a server that is still starting.
    transport = httpx2.AsyncHTTPTransport(retries=8)
    async with (
        httpx2.AsyncClient(headers=headers, transport=transport, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        yield client


async def _of_the_gate() -> reach.Figures:
    """The servers take turns, so that a change in the machine's load reaches both."""
    async with (
        _BesideABareServer() as server,
        _mcp_client(f"http://127.0.0.1:{server.bare_port}/mcp", server.agent) as bare,
        _mcp_client(f"{server.url}/mcp/usual", server.agent) as envoy,
    ):
        times = defaultdict[str, list[float]](list)
        for _ in range(_ROUNDS):
            for name, client in (("a bare server", bare), ("Envoy", envoy)):
                for number in range(_TRIES):
                    asked = time.monotonic()
                    result = await client.call_tool("lookup_0", {"order_id": number, "fields": []})
                    times[name].append(time.monotonic() - asked)
                    assert result.structured_content == {"order_id": number}
    return {f"a read over MCP, {name}: p50, ms": 1000 * median(times[name]) for name in times}


class _BehindAProxy(Envoy):
    def _start(self) -> None:
        # PostgreSQL may run as another user.
        self.folder.chmod(0o711)
        postgres = self.stack.enter_context(Postgres(self.folder / "postgres"))
        url = make_url(postgres.url).set(drivername="postgresql+psycopg")
        self.network = self.stack.enter_context(TcpProxy(url.port or 0))
        self.env["ENVOY_DATABASE_URL"] = url.set(port=self.network.port).render_as_string(False)
        super()._start()


async def _far_away() -> reach.Figures:
    async with _BehindAProxy() as server:
        tab = await server.open_chat()
        await tab.ask(Reply(tokens(1), call="today"))
        server.network.latency = _LATENCY_SECONDS
        sent = time.monotonic()
        await tab.ask(Reply(tokens(1), call="today"))
        seconds = time.monotonic() - sent
        server.network.latency = 0
    return {"a turn with one call, 200 ms from PostgreSQL, s": seconds}

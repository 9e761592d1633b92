"""Keeping one server connected, on a thread of its own so that it can hold up no other."""

import asyncio
import logging
import math
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager

import anyio
from anyio.from_thread import start_blocking_portal
from mcp import Client, types

from envoy_flask_mcp.config import McpSettings, Server
from envoy_flask_mcp.transport import Attempt

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 1.0
MAX_TOOLS = 1000


class Link:
    """Its coroutines run on `portal`. Its attributes may be read from any thread."""

    def __init__(self, server: Server, settings: McpSettings, changed: Callable[[], None]) -> None:
        self.server = server
        self.settings = settings
        self.listing: list[types.Tool] = []
        """Kept while the server is down, so that a call can fail with the reason."""
        self.fault: str | None = None
        self.last_words = ""
        self.tried = threading.Event()
        """Set once the first attempt to connect has ended, either way."""
        self._changed = changed
        self._calls_in_flight = 0
        self._waiting: list[asyncio.Future[Client | None]] = []
        self._check_now = asyncio.Event()
        self._thread = ExitStack()
        self.portal = self._thread.enter_context(start_blocking_portal(name=f"mcp-{server.name}"))
        self.portal.start_task_soon(self._keep_connected)

    def stop(self) -> None:
        self.portal.call(self.portal.stop, True)

    def join(self) -> None:
        self._thread.close()
        self.tried.set()

    async def checked_client(self) -> Client | None:
        """A client whose server has just answered, or None if it cannot be reached even afresh.

        A call that is sent to a dead server ends as `unknown`, and one that is held back does not.
        """
        answer: asyncio.Future[Client | None] = asyncio.get_running_loop().create_future()
        self._waiting.append(answer)
        self._check_now.set()
        return await answer

    @asynccontextmanager
    async def calling(self) -> AsyncIterator[None]:
        self._calls_in_flight += 1
        try:
            yield
        except Exception:
            self._check_now.set()
            raise
        finally:
            self._calls_in_flight -= 1

    async def _keep_connected(self) -> None:
        pause = FIRST_RETRY_SECONDS
        while True:
            attempt, connected = Attempt(self.server), False
            try:
                with anyio.fail_after(self.settings.connect_seconds) as limit:
                    async with attempt.connect() as client:
                        while True:
                            await self._check(client)
                            connected, pause = True, FIRST_RETRY_SECONDS
                            limit.deadline = math.inf
                            await self._rest(self.settings.check_seconds)
                            limit.deadline = anyio.current_time() + self.settings.connect_seconds
            except Exception as error:
                self._record(attempt.explain(error), attempt.last_words)
            if connected and self._waiting:
                continue
            self._answer(None)
            await self._rest(min(pause, self.settings.check_seconds))
            pause = min(pause * 2, self.settings.check_seconds)

    async def _check(self, client: Client) -> None:
        # A server that does one thing at a time is silent while it works, yet is not down.
        if not (self._calls_in_flight and self.fault is None):
            listing = await _list_tools(client)
            if listing != self.listing:
                self.listing = listing
                self._changed()
            self._record(None)
        self._answer(client)

    def _record(self, fault: str | None, last_words: str = "") -> None:
        if fault and not self.fault:
            log.warning("MCP server %r is down: %s", self.server.name, fault)
        self.fault, self.last_words = fault, last_words
        self.tried.set()

    def _answer(self, client: Client | None) -> None:
        self._check_now.clear()
        while self._waiting:
            if not (answer := self._waiting.pop(0)).done():
                answer.set_result(client)

    async def _rest(self, seconds: float) -> None:
        with anyio.move_on_after(seconds):
            await self._check_now.wait()


async def _list_tools(client: Client) -> list[types.Tool]:
    """The pages are bounded by the caller's deadline."""
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor and len(tools) <= MAX_TOOLS:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools

"""Keeping one server connected, on a thread of its own so that it can hold up no other."""

import asyncio
import logging
import math
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import anyio
from anyio.from_thread import start_blocking_portal
from mcp import Client, types

from envoy_flask_mcp.config import McpSettings, Server
from envoy_flask_mcp.listing import Listing
from envoy_flask_mcp.own_lists import OwnLists
from envoy_flask_mcp.signing_in import account_for, key_of
from envoy_flask_mcp.transport import Attempt, Elicit

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 1.0


class Link:
    """Its coroutines run on `portal`. Its attributes may be read from any thread."""

    def __init__(
        self, server: Server, settings: McpSettings, changed: Callable[[], None], folder: Path
    ) -> None:
        self.server = server
        self.settings = settings
        self.listing = Listing()
        """What it lists for anyone. Kept while it is down, so that a call can say why it fails."""
        self.account = account_for(server, folder)
        self.own_lists = OwnLists(folder / key_of(server), changed)
        self.fault: str | None = None
        self.last_words = ""
        self.tried = threading.Event()
        """Set once the first attempt to connect has ended, either way."""
        self._changed = changed
        self._calls_in_flight: list[Elicit] = []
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
    async def calling(self, elicit: Elicit) -> AsyncIterator[None]:
        self._calls_in_flight.append(elicit)
        try:
            yield
        except Exception:
            self._check_now.set()
            raise
        finally:
            self._calls_in_flight.remove(elicit)

    def _show(self, listing: Listing) -> None:
        if listing != self.listing:
            self.listing = listing
            self._changed()

    async def _elicit(
        self, context: Any, params: types.ElicitRequestParams
    ) -> types.ElicitResult | types.ErrorData:
        # The request does not say which call it is for, and must not reach another's person.
        if len(self._calls_in_flight) != 1:
            return types.ElicitResult(action="cancel")
        return await self._calls_in_flight[0](context, params)

    async def _keep_connected(self) -> None:
        pause = FIRST_RETRY_SECONDS
        while True:
            attempt, connected = Attempt(self.server, self._elicit), False
            try:
                with anyio.fail_after(self.settings.connect_seconds) as limit:
                    async with attempt.connect() as client:
                        while True:
                            await self._check(attempt, client)
                            connected, pause = True, FIRST_RETRY_SECONDS
                            limit.deadline = math.inf
                            await self._rest(self.settings.check_seconds)
                            limit.deadline = anyio.current_time() + self.settings.connect_seconds
            except Exception as error:
                if self.account and attempt.http_status == 401:
                    # It is up, and lists its tools only for those who sign in.
                    self._show(Listing())
                    self._record(None)
                else:
                    self._record(attempt.explain(error), attempt.last_words)
            if connected and self._waiting:
                continue
            self._answer(None)
            await self._rest(min(pause, self.settings.check_seconds))
            pause = min(pause * 2, self.settings.check_seconds)

    async def _check(self, attempt: Attempt, client: Client) -> None:
        # A server that does one thing at a time is silent while it works, yet is not down.
        if not (self._calls_in_flight and self.fault is None):
            self._show(await attempt.mender.list_tools(client))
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
        if self.account:
            # Two writes within one tick of the clock can slip past `catch_up`.
            self.own_lists.recall()
        with anyio.move_on_after(seconds):
            await self._check_now.wait()

"""Keeping one server connected, on a thread of its own so that it can hold up no other."""

import asyncio
import logging
import math
import os
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
from anyio.from_thread import start_blocking_portal
from mcp import Client, types
from pydantic import TypeAdapter

from envoy_flask_mcp.config import McpSettings, Server
from envoy_flask_mcp.signing_in import account_for, key_of
from envoy_flask_mcp.transport import Attempt, Elicit

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 1.0
_LISTING = TypeAdapter(list[types.Tool])


class Link:
    """Its coroutines run on `portal`. Its attributes may be read from any thread."""

    def __init__(
        self, server: Server, settings: McpSettings, changed: Callable[[], None], folder: Path
    ) -> None:
        self.server = server
        self.settings = settings
        self.listing: list[types.Tool] = []
        """Kept while the server is down, so that a call can fail with the reason."""
        self.left_out: dict[str, str] = {}
        self.account = account_for(server)
        self.lists_for_people_only = False
        """Then `listing` is what it last showed to somebody, which processes share as a file."""
        self._file = folder / f"{key_of(server)}.json"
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

    def remember(self, listing: list[types.Tool], left_out: dict[str, str]) -> None:
        """What the server has listed for one person."""
        if self.lists_for_people_only and listing != self.listing:
            self._show(listing, left_out)
            self._file.parent.mkdir(parents=True, exist_ok=True)
            draft = self._file.with_suffix(f".{os.getpid()}")
            draft.write_bytes(_LISTING.dump_json(listing, by_alias=True))
            draft.replace(self._file)

    def _show(self, listing: list[types.Tool], left_out: dict[str, str]) -> None:
        if (listing, left_out) != (self.listing, self.left_out):
            self.left_out, self.listing = left_out, listing
            self._changed()

    def _recall(self) -> None:
        if not self.lists_for_people_only:
            self.lists_for_people_only, self.listing = True, []
            self._changed()
        with suppress(OSError, ValueError):
            self._show(_LISTING.validate_json(self._file.read_bytes()), self.left_out)
        self._record(None)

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
                    self._recall()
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
            self._show(await attempt.mender.list_tools(client), attempt.mender.left_out)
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

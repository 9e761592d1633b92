"""People who chat without a pause, and what a stretch of that costs the server."""

import asyncio
import random
import time
from dataclasses import dataclass
from itertools import count

import psutil

from benchmarks.speed.figures import percentile
from benchmarks.speed.markdown import tokens
from benchmarks.speed.processes import SERVER_CORE
from benchmarks.speed.provider import TOKENS_PER_SECOND, Reply
from benchmarks.speed.servers import Server
from benchmarks.speed.tabs import Tab

REPLY_TOKENS = 500
P95_LIMIT_MS = 250
_JOINING_PER_SECOND = 12
_SETTLING_SECONDS = 0.5
_TEXTS = 20
_GOLDEN_RATIO = 0.618034


@dataclass(frozen=True)
class Stretch:
    streams: int
    tokens_per_second: float
    cpu_per_token_us: float
    p50_ms: float
    p95_ms: float
    megabytes: float
    harness_percent: float
    """Of its own core."""
    harness_late_ms: float
    """The p95 of how late the provider's clock was."""
    foreign_percent: float
    """Of the server's core, taken by processes that are no part of the run."""

    @property
    def is_held(self) -> bool:
        """A server that is slow to start replies has fewer to stream, so the rate counts too."""
        keeps_up = self.tokens_per_second >= 0.95 * TOKENS_PER_SECOND * self.streams
        return keeps_up and self.p95_ms < P95_LIMIT_MS


class Crowd:
    def __init__(self, server: Server) -> None:
        self.lost = self.turns = 0
        self._server = server
        self._dice = random.Random(0)
        self._arrivals = count()
        self._idle: list[Tab] = []
        self._talking: dict[Tab, asyncio.Task[None]] = {}
        self._is_leaving = False

    async def open(self, tabs: int) -> None:
        for _ in range(tabs):
            self._idle.append(await self._server.open_tab())

    async def grow_to(self, streams: int) -> None:
        while len(self._talking) < streams:
            tab = self._idle.pop()
            self._talking[tab] = asyncio.create_task(self._talk(tab))
            await asyncio.sleep(1 / _JOINING_PER_SECOND)
        await asyncio.sleep(_SETTLING_SECONDS)

    async def measure(self, seconds: float) -> Stretch:
        server, lateness = self._server, self._server.provider.lateness
        before = _Clocks.of(server)
        lateness.clear()
        for tab in self._talking:
            tab.delays.clear()
        await asyncio.sleep(seconds)
        delays = [delay for tab in self._talking for delay in tab.delays]
        late = list(lateness)
        after = _Clocks.of(server)
        elapsed, used = after.wall - before.wall, after.server - before.server
        return Stretch(
            streams=len(self._talking),
            tokens_per_second=len(delays) / elapsed,
            cpu_per_token_us=1e6 * used / max(len(delays), 1),
            p50_ms=1000 * percentile(delays, 50),
            p95_ms=1000 * percentile(delays, 95),
            megabytes=server.megabytes(),
            harness_percent=100 * (after.harness - before.harness) / elapsed,
            harness_late_ms=1000 * percentile(late, 95),
            foreign_percent=max(100 * (after.core - before.core - used) / elapsed, 0),
        )

    async def leave(self) -> None:
        """End every reply where it is, and wait for what is on its way."""
        self._is_leaving = True
        for reply in self._server.provider.expected.values():
            reply.tokens = reply.tokens[: len(reply.written) + 1]
        await asyncio.gather(*self._talking.values())

    async def _talk(self, tab: Tab) -> None:
        # Each first reply has the length that spreads the ends of turns evenly over time.
        place = _GOLDEN_RATIO * next(self._arrivals) * REPLY_TOKENS
        length = 1 + int(place - time.monotonic() * TOKENS_PER_SECOND) % REPLY_TOKENS
        while not self._is_leaving:
            text = tokens(REPLY_TOKENS, seed=self._dice.randrange(_TEXTS))
            turn = await tab.ask(Reply(text[:length]))
            self.lost += turn.lost
            self.turns += 1
            length = REPLY_TOKENS


@dataclass(frozen=True)
class _Clocks:
    wall: float
    server: float
    harness: float
    core: float

    @classmethod
    def of(cls, server: Server) -> "_Clocks":
        core = psutil.cpu_times(percpu=True)[SERVER_CORE]
        busy = core.user + core.nice + core.system
        return cls(time.monotonic(), server.cpu_seconds(), time.process_time(), busy)

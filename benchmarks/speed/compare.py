"""Envoy, the bare relay and Chainlit, each given more streams until it falls behind."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.chart import draw
from benchmarks.speed.crowd import P95_LIMIT_MS, Crowd, Stretch
from benchmarks.speed.figures import print_table, spread
from benchmarks.speed.servers import Chainlit, Envoy, Relay, Server

_SERVERS: tuple[type[Server], ...] = (Envoy, Relay, Chainlit)
_STAIRS = (*range(30, 50, 5), *range(50, 140, 10), *range(140, 301, 20), *range(340, 501, 40))
_SECONDS_ON_A_STAIR = 3


@dataclass(frozen=True)
class Climb:
    megabytes_at_rest: float
    stairs: list[Stretch]
    lost: int

    @property
    def held(self) -> list[Stretch]:
        return [stair for stair in self.stairs if stair.is_held]


async def run(repeats: int, chart: Path | None) -> None:
    climbs: dict[str, list[Climb]] = {kind.name: [] for kind in _SERVERS}
    for _ in range(repeats):
        for kind in _SERVERS:
            async with kind() as server:
                climbs[kind.name].append(await _climb(server))
    print_table(["", *climbs], _summary(list(climbs.values())))
    stairs = {name: [s for climb in own for s in climb.stairs] for name, own in climbs.items()}
    print_table(["server", "streams", "tokens a second", "µs a token", "p95, ms"], _detail(stairs))
    if chart:
        chart.write_text(draw(stairs))


async def _climb(server: Server) -> Climb:
    at_rest = server.megabytes()
    crowd, stairs = Crowd(server), []
    await crowd.open(_STAIRS[-1])
    for streams in _STAIRS:
        await crowd.grow_to(streams)
        stair = await crowd.measure(_SECONDS_ON_A_STAIR)
        # A server that can hold this many recovers from a hiccup. One that cannot falls further.
        stairs.append(stair if stair.is_held else await crowd.measure(_SECONDS_ON_A_STAIR))
        if not stairs[-1].is_held and streams >= 100:
            break
    await crowd.leave()
    return Climb(at_rest, stairs, crowd.lost)


def _summary(servers: list[list[Climb]]) -> Iterator[list[str]]:
    def row(label: str, figure: Callable[[Climb], float]) -> list[str]:
        return [label, *(spread(map(figure, climbs)) for climbs in servers)]

    def rows_at(streams: int) -> Iterator[list[str]]:
        at = _STAIRS.index(streams)
        yield row(f"{streams} streams: CPU a token, µs", lambda c: c.stairs[at].cpu_per_token_us)
        yield row(f"{streams} streams: delay p50, ms", lambda c: c.stairs[at].p50_ms)
        yield row(f"{streams} streams: delay p95, ms", lambda c: c.stairs[at].p95_ms)
        yield row(f"{streams} streams: memory, MB", lambda c: c.stairs[at].megabytes)

    held = f"streams held with p95 under {P95_LIMIT_MS} ms"
    yield row(held, lambda c: max((stair.streams for stair in c.held), default=0))
    yield from rows_at(50)
    yield from rows_at(100)
    yield row("memory at rest, MB", lambda c: c.megabytes_at_rest)
    yield row("tokens lost", lambda c: c.lost)
    yield row("harness: most of its core, %", lambda c: max(s.harness_percent for s in c.stairs))
    yield row("harness: worst p95 lateness, ms", lambda c: max(s.harness_late_ms for s in c.stairs))
    yield row("other work on the core, %", lambda c: max(s.foreign_percent for s in c.stairs))


def _detail(stairs: dict[str, list[Stretch]]) -> Iterator[list[object]]:
    for name, own in stairs.items():
        for streams in sorted({stair.streams for stair in own}):
            alike = [stair for stair in own if stair.streams == streams]
            yield [
                name,
                streams,
                spread(stair.tokens_per_second for stair in alike),
                spread(stair.cpu_per_token_us for stair in alike),
                spread(stair.p95_ms for stair in alike),
            ]

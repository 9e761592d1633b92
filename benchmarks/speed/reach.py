"""Envoy against its targets: unloaded, then with idle sockets, then with streams beside them."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from statistics import median

from benchmarks.speed.crowd import Crowd
from benchmarks.speed.figures import percentile, print_table, spread
from benchmarks.speed.markdown import tokens
from benchmarks.speed.provider import Reply
from benchmarks.speed.servers import USERS, Envoy
from benchmarks.speed.tabs import EnvoyTab
from envoy_flask.live.hub import HEARTBEAT_SECONDS

STREAMS, IDLE_SOCKETS = 100, 1000
LOAD_SECONDS = 10
_TRIES = 15
_TURNS, _TURNS_AT_ONCE, _TURNS_A_CHAT = 8000, 10, 10

Figures = dict[str, float]


async def run(repeats: int) -> None:
    async def once() -> Figures:
        async with Envoy() as server:
            return await unloaded(server) | await _crowded(server)

    await print_repeated(once, repeats)


async def print_repeated(measure: Callable[[], Awaitable[Figures]], repeats: int) -> None:
    runs = defaultdict(list)
    for _ in range(repeats):
        for name, value in (await measure()).items():
            runs[name].append(value)
    print_table(["measure", "figure"], ((name, spread(run, 1)) for name, run in runs.items()))


async def unloaded(server: Envoy) -> Figures:
    first_tokens, starts = [], []
    for _ in range(_TRIES):
        tab = await server.open_chat()
        await asyncio.sleep(0.05)
        first_tokens.append((await tab.ask(Reply(tokens(4)))).first_token_seconds)
        starts.append(await _approve(tab))
        tab.close()
    return {
        "added before the first token, p50, ms": 1000 * median(first_tokens),
        "from Approve to the tool, p50, ms": 1000 * median(starts),
    }


async def _approve(tab: EnvoyTab) -> float:
    async def last_call() -> dict[str, object]:
        chat = (await tab.http.get(f"/api/chats/{tab.chat}", headers=tab.headers)).json()
        return dict([call for message in chat["messages"] for call in message["tool_calls"]][-1])

    turn = asyncio.create_task(tab.ask(Reply(tokens(1), call="stamp")))
    await tab.waiting.wait()
    path = f"/chats/{tab.chat}/calls/{(await last_call())['id']}/decision"
    clicked = time.monotonic()
    form = {"decision": "approve", "revision": "1"}
    (await tab.http.post(path, data=form, headers=tab.headers)).raise_for_status()
    await turn
    result = (await last_call())["result"]
    assert isinstance(result, dict)
    return float(result["started"]) - clicked


async def _crowded(server: Envoy) -> Figures:
    at_rest = server.megabytes()
    crowd = Crowd(server)
    for tab in [await server.new_chat(page % USERS, "usual") for page in range(IDLE_SOCKETS)]:
        tab.has_sidebar = True
        server.stack.callback((await tab.open()).close)
    await asyncio.sleep(5)
    before = server.cpu_seconds()
    # Long enough for every socket's heartbeat.
    await asyncio.sleep(HEARTBEAT_SECONDS)
    idle = (server.cpu_seconds() - before) / HEARTBEAT_SECONDS
    figures = {
        "memory at rest, MB": at_rest,
        "memory for each idle socket, KB": 1000 * (server.megabytes() - at_rest) / IDLE_SOCKETS,
        "idle with 1,000 pages and their sidebars, % of a core": 100 * idle,
    }
    await crowd.open(STREAMS)
    await crowd.grow_to(STREAMS)
    figures |= await loaded(server, crowd)
    await crowd.leave()
    return figures | {"tokens lost": crowd.lost}


async def loaded(server: Envoy, crowd: Crowd) -> Figures:
    """Meanwhile someone loads a chat's page twice a second."""
    tab = await server.open_chat()
    await tab.ask(Reply(tokens(500), rate=5000))
    measuring = asyncio.create_task(crowd.measure(LOAD_SECONDS))
    pages = []
    while not measuring.done():
        asked = time.monotonic()
        (await tab.http.get(f"/chats/{tab.chat}", headers=tab.headers)).raise_for_status()
        pages.append(time.monotonic() - asked)
        await asyncio.wait([measuring], timeout=0.5)
    stretch = measuring.result()
    return {
        "100 streams: tokens a second": stretch.tokens_per_second,
        "100 streams: CPU a token, µs": stretch.cpu_per_token_us,
        "100 streams: delay p50, ms": stretch.p50_ms,
        "100 streams: delay p95, ms": stretch.p95_ms,
        "100 streams: a chat's page, p50, ms": 1000 * percentile(pages, 50),
        "100 streams: a chat's page, slowest, ms": 1000 * max(pages),
        "100 streams: harness, p95 lateness, ms": stretch.harness_late_ms,
    }


async def run_turns() -> None:
    """Memory over many turns, in chats that are opened and closed. Every tenth has an approval."""

    async def chat(user: int) -> None:
        tab = await server.open_chat(user)
        for _ in range(_TURNS_A_CHAT - 1):
            await tab.ask(Reply(tokens(100, seed=user), rate=5000))
        await _approve(tab)
        tab.close()

    sizes = {}
    round_of_turns = _TURNS_AT_ONCE * _TURNS_A_CHAT
    async with Envoy() as server:
        for done in range(round_of_turns, _TURNS + 1, round_of_turns):
            await asyncio.gather(*map(chat, range(_TURNS_AT_ONCE)))
            if done == round_of_turns or done % 1000 == 0:
                sizes[f"{done:,}"] = f"{server.megabytes():.1f}"
    print_table(["turns", *sizes], [["memory, MB", *sizes.values()]])

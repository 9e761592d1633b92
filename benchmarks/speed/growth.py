"""Each thing at its usual size and at ten times that. The ratio says how its cost grows."""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from statistics import median

from benchmarks.speed import seeding
from benchmarks.speed.figures import print_table
from benchmarks.speed.markdown import SHAPES, tokens
from benchmarks.speed.provider import Reply
from benchmarks.speed.servers import Envoy
from benchmarks.speed.tabs import EnvoyTab
from envoy_flask.db.tables.chat import Chat
from envoy_flask.live.frames import encode
from envoy_flask.live.markdown import MarkdownStream

_TRIES = 7
_TOKENS_A_FRAME = 3
_FAST_RATE = 8000

Sizes = dict[tuple[str, str], list[float]]
"""For what grew and what was measured, the figure at each size."""


async def run() -> None:
    sizes: Sizes = defaultdict(list)
    _render(sizes)
    async with Envoy({"BENCH_TOOLSETS": "50 500"}) as server:
        for measure in (_replies, _tools, _messages, _chats, _ledger):
            await measure(server, sizes)
    print_table(
        ["what grows", "measure", "usual", "ten times", "ratio"],
        ([*names, f"{a:,.1f}", f"{b:,.1f}", f"{b / a:.1f}"] for names, (a, b) in sizes.items()),
    )


def _render(sizes: Sizes) -> None:
    """In this process, since 40,000 tokens at their real pace would take 13 minutes."""
    for shape in SHAPES:
        for length in (4000, 40_000):
            text, stream, sent = tokens(length, shape), MarkdownStream(), 0
            started = time.process_time()
            for start in range(0, length, _TOKENS_A_FRAME):
                sent += len(encode(stream.feed("".join(text[start : start + _TOKENS_A_FRAME]))))
            grown = f"4,000 tokens, {shape}"
            sizes[grown, "CPU to render, ms"].append(1000 * (time.process_time() - started))
            sizes[grown, "patches, KB"].append(sent / 1000)


async def _replies(server: Envoy, sizes: Sizes) -> None:
    for length in (4000, 40_000):
        tab, before = await server.open_chat(), server.cpu_seconds()
        if lost := (await tab.ask(Reply(tokens(length), rate=_FAST_RATE))).lost:
            raise RuntimeError(f"{lost} of {length} tokens were lost.")
        used = server.cpu_seconds() - before
        sizes["4,000 tokens, mixed", "CPU of the whole turn, ms"].append(1000 * used)


async def _tools(server: Envoy, sizes: Sizes) -> None:
    for count in (50, 500):
        tab = await server.open_chat(toolset=f"tools-{count}")
        sizes["50 tools", "first token, ms"].append(await _first_token(tab))
        await _pages(tab, "50 tools", {"their list": f"/chats/{tab.chat}/briefing"}, sizes)


async def _messages(server: Envoy, sizes: Sizes) -> None:
    for count in (100, 1000):
        tab = await server.open_chat()
        seeding.add_messages(server.store, f"'{tab.chat}'", range(count))
        pages = {"its page": f"/chats/{tab.chat}", "all of it as JSON": f"/api/chats/{tab.chat}"}
        await _pages(tab, "100 messages in a chat", pages, sizes)
        sizes["100 messages in a chat", "first token, ms"].append(await _first_token(tab))


async def _chats(server: Envoy, sizes: Sizes) -> None:
    pages = {
        "the first page": "/",
        "the sidebar": "/sidebar",
        "the list": "/chats",
        "a search that finds nothing": "/chats?q=absent",
    }
    for numbers in (range(10_000), range(10_000, 100_000)):
        tab = await server.open_chat()
        seeding.add_chats(server.store, _owner(server, tab), numbers)
        await _pages(tab, "10,000 chats", pages, sizes)
        sizes["10,000 chats", "first token, ms"].append(await _first_token(tab))


async def _ledger(server: Envoy, sizes: Sizes) -> None:
    pages = {
        "the ledger": "/ledger",
        "filtered by user and outcome": "/ledger?user=user-7&status=ok",
        "filtered to nothing": "/ledger?user=user-7&tool=lookup_8",
        "one chat's rows": "/api/ledger?chat=chat-5",
        "the overview of them all": "/overview",
    }
    for numbers in (range(100_000), range(100_000, 1_000_000)):
        tab = await server.open_chat()
        seeding.add_ledger_rows(server.store, _owner(server, tab), numbers)
        await _pages(tab, "100,000 ledger rows", pages, sizes)


def _owner(server: Envoy, tab: EnvoyTab) -> str:
    with server.store.read() as session:
        return session.get_one(Chat, tab.chat).owner


async def _pages(tab: EnvoyTab, grown: str, paths: dict[str, str], sizes: Sizes) -> None:
    for name, path in paths.items():
        sizes[grown, f"{name}, ms"].append(await _page(tab, path))


async def _page(tab: EnvoyTab, path: str) -> float:
    async def load() -> float:
        asked = time.monotonic()
        (await tab.http.get(path, headers=tab.headers)).raise_for_status()
        return time.monotonic() - asked

    return await _median_ms(load)


async def _first_token(tab: EnvoyTab) -> float:
    async def ask() -> float:
        return (await tab.ask(Reply(tokens(3)))).first_token_seconds

    return await _median_ms(ask)


async def _median_ms(seconds: Callable[[], Awaitable[float]]) -> float:
    return 1000 * median([await seconds() for _ in range(_TRIES)])

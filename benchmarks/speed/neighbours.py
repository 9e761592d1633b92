"""What one caller's load costs the others. The apps run in this process, as in one worker."""

import itertools
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from statistics import median
from typing import Any

from sqlalchemy import insert, select

from benchmarks.speed.figures import print_table, spread
from benchmarks.speed.shop import Shop
from envoy_flask import Ask, ToolContext, tool
from envoy_flask.config import MB
from envoy_flask.db.tables.base import new_id
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.grant import Grant
from envoy_flask.db.tables.waiting import list_missing

_ROUNDS = 9
_SERIAL_SECONDS = 0.05
_numbers = itertools.count()
_booked = defaultdict[str | None, list[int]](list)
Row = Sequence[str]


@tool(access="read")
def lookup(number: int) -> dict[str, int]:
    """Look up an order."""
    return {"number": number}


@tool(consent="never", serial=True)
def book(ctx: ToolContext, number: int) -> dict[str, int]:
    """Book an entry."""
    _booked[ctx.user_id].append(number)
    time.sleep(_SERIAL_SECONDS)
    return {"number": number}


@tool(consent=lambda ctx, args: Ask("It costs money.", "finance"), grantable=True)
def pay(number: int, note: str = "") -> dict[str, int]:
    """Pay a bill."""
    return {"number": number}


async def run() -> None:
    rows: list[Row] = []
    for measure in (_reads_in_flight, _serial_line, _large_calls, _grants, _host_decides):
        with ExitStack() as stack:
            rows += measure(stack)
    print_table(["one caller's load", "light, ms", "heavy, ms", "ratio"], rows)


def _reads_in_flight(stack: ExitStack) -> Iterator[Row]:
    shop = Shop(stack, lookup)
    other = partial(_call_to_its_end, shop, shop.agent_of("other"), "lookup")
    times = [_timed(other, time.monotonic) for _ in range(2 * _ROUNDS)]
    for count in (1, 150):
        with _kept_in_flight(count, partial(_call_over_mcp, shop, shop.agent_of("busy"), "lookup")):
            beside = [_timed(other, time.monotonic) for _ in range(2 * _ROUNDS)]
        yield _row(f"a read's wait: alone, then beside {count} of another token", times, beside)


@contextmanager
def _kept_in_flight(count: int, call: Callable[[], object]) -> Iterator[None]:
    """The block begins once each thread has had an answer."""
    answered, is_over = threading.Semaphore(0), threading.Event()

    def keep_calling() -> None:
        try:
            call()
        finally:
            answered.release()
        while not is_over.is_set():
            call()

    with ThreadPoolExecutor(count) as pool:
        threads = [pool.submit(keep_calling) for _ in range(count)]
        try:
            for _ in threads:
                answered.acquire()
            yield
        finally:
            is_over.set()
        for thread in threads:
            thread.result()


def _serial_line(stack: ExitStack) -> Iterator[Row]:
    shop = Shop(stack, book)
    busy, other = shop.token_of("busy"), shop.agent_of("other")

    def behind(count: int) -> float:
        """The line is filled up before each round."""
        while line and _status(shop, busy, line[0]) == "ok":
            del line[0]
        line.extend(_make(shop, busy, "book") for _ in range(count - len(line)))
        return _timed(partial(_call_to_its_end, shop, other, "book"), time.monotonic)

    line: list[str] = []
    light, heavy = ([behind(count) for _ in range(_ROUNDS)] for count in (1, 75))
    if _booked["busy"] != sorted(_booked["busy"]):
        raise RuntimeError("One user's serial calls ran out of order.")
    yield _row("a serial call's wait: behind 1 of another user, then 75", light, heavy)


def _large_calls(stack: ExitStack) -> Iterator[Row]:
    shops = [_with_waiting(Shop(stack, pay), 60, chars) for chars in (100, MB - 100)]
    for user, path in (("other", "/sidebar"), ("finance", "/approvals")):
        pages = (partial(shop.ask, shop.token_of(user), "GET", path) for shop in shops)
        yield _by_turns(f"CPU of {path}: 60 small calls wait, then 60 of 1 MB", *pages)


def _grants(stack: ExitStack) -> Iterator[Row]:
    calls = []
    for count in (1, 200):
        shop = Shop(stack, pay)
        token = shop.agent_of("busy")
        path = f"/api/calls/{_make(shop, token, 'pay')}/decision"
        decision = {"decision": "approve", "grant": {"seconds": 3600}}
        shop.ask(shop.token_of("finance"), "POST", path, decision)
        _repeat_first(shop, Grant, count - 1)
        calls.append(partial(_call_to_its_end, shop, token, "pay"))
    yield _by_turns("CPU of a call: under 1 grant, then 200", *calls)


def _host_decides(stack: ExitStack) -> Iterator[Row]:
    shops = (Shop(stack, pay, can_decide=lambda user, call: False) for _ in range(2))
    full = map(_with_waiting, shops, (60, 3000), (100, 100))
    pages = (partial(shop.ask, shop.token_of("other"), "GET", "/sidebar") for shop in full)
    yield _by_turns("CPU of /sidebar with `can_decide`: 60 calls wait, then 3,000", *pages)


def _with_waiting(shop: Shop, count: int, chars: int) -> Shop:
    _make(shop, shop.agent_of("busy"), "pay", note="x" * chars)
    _repeat_first(shop, Call, count - 1)
    with shop.store.write() as session:
        list_missing(session.connection())
    return shop


def _repeat_first(shop: Shop, table: Any, times: int) -> None:
    with shop.store.write() as session:
        row = session.execute(select(table.__table__)).mappings().one()
        if copies := [{**row, "id": new_id()} for _ in range(times)]:
            session.execute(insert(table.__table__), copies)


def _make(shop: Shop, token: str, name: str, **arguments: object) -> str:
    body = {"toolset": "shop", "tool": name, "arguments": {"number": next(_numbers), **arguments}}
    return str(shop.ask(token, "POST", "/api/calls", body)["id"])


def _status(shop: Shop, token: str, call_id: str, wait: int = 0) -> str:
    return str(shop.ask(token, "GET", f"/api/calls/{call_id}?wait={wait}")["status"])


def _call_over_mcp(shop: Shop, token: str, name: str) -> Any:
    """What the answer says of the call. None if the token has too many open."""
    params = {"name": name, "arguments": {"number": next(_numbers)}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return shop.ask(token, "POST", "/mcp/shop", body)["result"].get("_meta", {}).get("envoy/call")


def _call_to_its_end(shop: Shop, token: str, name: str) -> None:
    call = _call_over_mcp(shop, token, name)
    if call["status"] != "ok" and _status(shop, token, call["id"], wait=60) != "ok":
        raise RuntimeError(f"The call did not run: {call}")


def _timed(action: Callable[[], object], clock: Callable[[], float]) -> float:
    started = clock()
    action()
    return 1000 * (clock() - started)


def _by_turns(name: str, *actions: Callable[[], object]) -> Row:
    _warm_up, *rounds = (
        [_timed(action, time.process_time) for action in actions] for _ in range(_ROUNDS + 1)
    )
    return _row(name, *zip(*rounds, strict=True))


def _row(name: str, light: Sequence[float], heavy: Sequence[float]) -> Row:
    return name, spread(light), spread(heavy), f"{median(heavy) / median(light):.1f}"

"""What rules and totals add to a call's CPU. The apps run in this process, and take turns."""

import gc
import time
from collections.abc import Sequence
from contextlib import ExitStack
from statistics import median

from sqlalchemy import select

from benchmarks.speed import seeding
from benchmarks.speed.figures import print_table
from benchmarks.speed.shop import Shop
from envoy_flask.db.tables.total import Total
from envoy_flask.person import SHARED_OWNER

_ROUNDS, _CALLS_A_ROUND = 15, 10


async def run() -> None:
    with ExitStack() as stack:
        rows = [_compared("no rules, then 50", Shop(stack), _with_rules(Shop(stack), 50))]
        for period in ("day", "hour"):
            few, many = (_with_total(Shop(stack), period, calls) for calls in (1000, 100_000))
            rows.append(_compared(f"{period}'s total of 1,000 calls, then 100,000", few, many))
    print_table(["CPU a call", "first, ms", "second, ms", "ratio"], rows)


def _with_rules(shop: Shop, count: int) -> Shop:
    """Each rule's first condition is met, so both have to be tried."""
    for number in range(count):
        shop.deny(
            f"rule-{number}",
            {"field": "args.order", "op": ">=", "value": -number},
            {"field": "args.amount", "op": ">", "value": 1000 + number},
        )
    return shop


def _with_total(shop: Shop, period: str, calls: int) -> Shop:
    total = {"sum": "args.amount", "per": "person", "period": period}
    shop.deny("total", total | {"op": ">", "value": 10**9})
    shop.call_over_mcp()
    with shop.store.read() as session:
        total_id = session.scalars(select(Total.id)).one()
    seeding.add_ledger_rows(shop.store, SHARED_OWNER, range(4 * calls))
    seeding.add_shares(shop.store, total_id, range(calls))
    return shop


def _compared(name: str, *shops: Shop) -> Sequence[str]:
    rounds = [[_cpu_ms(shop) for shop in shops] for _ in range(_ROUNDS)]
    first, second = (median(each) for each in zip(*rounds, strict=True))
    return name, f"{first:.2f}", f"{second:.2f}", f"{median(b / a for a, b in rounds):.2f}"


def _cpu_ms(shop: Shop) -> float:
    gc.collect(0)
    started = time.process_time()
    for _ in range(_CALLS_A_ROUND):
        shop.call_over_mcp()
    return 1000 * (time.process_time() - started) / _CALLS_A_ROUND

"""A rule's trial on 10,000 and 100,000 calls: time should grow with them, and memory not."""

import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import insert

from benchmarks.speed.figures import print_table
from envoy_flask.app import create_app
from envoy_flask.catalog.definitions import RuleDefinition
from envoy_flask.catalog.trial import try_rule
from envoy_flask.db import schema
from envoy_flask.db.store import Store
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.tools.gate_values import Declared, Grounds, Request

_SIZES = (10_000, 100_000)
_BATCH, _PEOPLE = 2000, 20
_SPAN = timedelta(days=29)
_REQUEST = Request(Declared("refund", "shop"), roles=frozenset({"agent"}), state={})
_DAILY = {"sum": "facts.amount", "per": "person", "period": "day", "op": ">", "value": 2000}
_RULES = {
    "over $200 asks": {
        "when": [{"field": "facts.amount", "op": ">", "value": 200}],
        "approver": "lead",
    },
    "$2,000 a day for each person": {"when": [_DAILY], "deny": True},
}


async def run() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        config = {"ENVOY_DATA_DIR": folder, "ENVOY_DATABASE_URL": f"sqlite:///{folder}/envoy.db"}
        app = create_app(config)
        with app.app_context():
            rt = app.extensions["envoy"]
            schema.upgrade(rt.store)
            for size in _SIZES:
                _add_calls(rt.store, f"owner-{size}", size)
            for name, values in _RULES.items():
                rule = RuleDefinition.model_validate(values)
                rows += [[name, f"{size:,}", *_measure(rt, rule, size)] for size in _SIZES]
    print_table(["rule", "calls", "matched", "CPU, s", "peak memory, MB"], rows)


def _measure(rt: Any, rule: RuleDefinition, size: int) -> list[str]:
    started = time.process_time()
    trial = try_rule(rt.catalog, f"owner-{size}", "refund", rule)
    seconds = time.process_time() - started
    if (trial.calls, trial.skipped) != (size, 0):
        raise RuntimeError(f"Only {trial.calls - trial.skipped} of {size} calls were tried.")
    # A second time, since tracing slows it.
    tracemalloc.start()
    try_rule(rt.catalog, f"owner-{size}", "refund", rule)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return [f"{trial.matched:,}", f"{seconds:.1f}", f"{peak / 1e6:.1f}"]


def _add_calls(store: Store, owner: str, count: int) -> None:
    start = utc_now() - _SPAN
    for first in range(0, count, _BATCH):
        numbers = range(first, first + _BATCH)
        rows = [row for n in numbers for row in _entries(owner, n, start + _SPAN * n / count)]
        with store.write() as session:
            session.connection().execute(insert(LedgerEntry), rows)


def _entries(owner: str, number: int, at: datetime) -> Iterator[dict[str, Any]]:
    """Those of a call that ran with nobody asked."""
    person, customer = f"user-{number % _PEOPLE}", f"c{number % 5000}"
    request = replace(_REQUEST, state={"customer": customer})
    grounds = Grounds({"amount": f"{number * 7 % 251}.50", "customer": customer})
    for event, status in ("requested", "queued"), ("started", "running"), ("settled", "ok"):
        is_final = event == "settled"
        yield {
            "at": at,
            "owner": owner,
            "chat_id": f"{owner}-chat-{number // 3}",
            "call_id": f"{owner}-call-{number}",
            "user_id": person,
            "user_name": person,
            "tool": "refund",
            "arguments": {"order": number},
            "event": event,
            "status": status,
            "final": is_final,
            "request": None if is_final else request,
            "grounds": None if is_final else grounds,
        }

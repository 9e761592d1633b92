"""What rules and totals add to a call's CPU. The apps run in this process, and take turns."""

import gc
import itertools
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from flask import Flask
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import create_engine, select

from benchmarks.speed import seeding
from benchmarks.speed.figures import print_table
from envoy_flask import Envoy, Toolset, tool
from envoy_flask.db import schema
from envoy_flask.db.store import Store
from envoy_flask.db.tables.token import issue_token
from envoy_flask.db.tables.total import Total
from envoy_flask.person import SHARED_OWNER

_ROUNDS, _CALLS_A_ROUND = 15, 10


@dataclass(frozen=True)
class _User:
    id: str


def _refund(order: int, amount: int) -> dict[str, int]:
    """Refund an order."""
    return {"order": order}


class _Shop:
    def __init__(self, stack: ExitStack) -> None:
        url = f"sqlite:///{Path(stack.enter_context(tempfile.TemporaryDirectory()))}/envoy.db"
        self.store = Store(create_engine(url))
        stack.callback(self.store.engine.dispose)
        schema.upgrade(self.store)
        app, tools = Flask("shop"), [tool(_refund, name="refund")]
        app.config.update(SQLALCHEMY_DATABASE_URI=url, SECRET_KEY="b" * 32, ENVOY_PLUGINS=[])
        Envoy(
            app,
            SQLAlchemy(app),
            url_prefix="/envoy",
            current_user=lambda: None,
            load_user=_User,
            roles=lambda user: {user.id},
            tools=tools,
            toolsets=[Toolset("shop", tools=tools)],
        )
        with self.store.write() as session:
            self._admin = issue_token(session, "admin", "admin")
            self._agent = issue_token(
                session, "clerk", "agent", owner=SHARED_OWNER, toolsets=["shop"], trusted=True
            )
        self._client, self._orders = app.test_client(), itertools.count()

    def deny(self, key: str, *when: dict[str, Any]) -> None:
        rule = {"tools": ["refund"], "when": when, "deny": True}
        self._ask(self._admin, "PUT", f"/api/rules/{key}", rule)

    def call(self) -> None:
        order = next(self._orders)
        params = {"name": "refund", "arguments": {"order": order, "amount": 5}}
        body = {"jsonrpc": "2.0", "id": order, "method": "tools/call", "params": params}
        answer = self._ask(self._agent, "POST", "/mcp/shop", body)
        if answer["result"].get("structuredContent") != {"order": order}:
            raise RuntimeError(f"The call did not run: {answer}")

    def _ask(self, token: str, method: str, path: str, body: object) -> Any:
        headers = {"Authorization": f"Bearer {token}"}
        answer = self._client.open(f"/envoy{path}", method=method, json=body, headers=headers)
        if answer.status_code != 200:
            raise RuntimeError(f"{path} answered {answer.status_code}: {answer.text}")
        return answer.json


async def run() -> None:
    with ExitStack() as stack:
        rows = [_compared("no rules, then 50", _Shop(stack), _with_rules(_Shop(stack), 50))]
        for period in ("day", "hour"):
            few, many = (_with_total(_Shop(stack), period, calls) for calls in (1000, 100_000))
            rows.append(_compared(f"{period}'s total of 1,000 calls, then 100,000", few, many))
    print_table(["CPU a call", "first, ms", "second, ms", "ratio"], rows)


def _with_rules(shop: _Shop, count: int) -> _Shop:
    """Each rule's first condition is met, so both have to be tried."""
    for number in range(count):
        shop.deny(
            f"rule-{number}",
            {"field": "args.order", "op": ">=", "value": -number},
            {"field": "args.amount", "op": ">", "value": 1000 + number},
        )
    return shop


def _with_total(shop: _Shop, period: str, calls: int) -> _Shop:
    total = {"sum": "args.amount", "per": "person", "period": period}
    shop.deny("total", total | {"op": ">", "value": 10**9})
    shop.call()
    with shop.store.read() as session:
        total_id = session.scalars(select(Total.id)).one()
    seeding.add_ledger_rows(shop.store, SHARED_OWNER, range(4 * calls))
    seeding.add_shares(shop.store, total_id, range(calls))
    return shop


def _compared(name: str, *shops: _Shop) -> Sequence[str]:
    rounds = [[_cpu_ms(shop) for shop in shops] for _ in range(_ROUNDS)]
    first, second = (median(each) for each in zip(*rounds, strict=True))
    return name, f"{first:.2f}", f"{second:.2f}", f"{median(b / a for a, b in rounds):.2f}"


def _cpu_ms(shop: _Shop) -> float:
    gc.collect(0)
    started = time.process_time()
    for _ in range(_CALLS_A_ROUND):
        shop.call()
    return 1000 * (time.process_time() - started) / _CALLS_A_ROUND

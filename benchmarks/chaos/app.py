"""The host under test: its people, its tools and their rules, and a model that follows orders."""

import json
import logging
import os
import random
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from flask import Flask
from flask_sqlalchemy import SQLAlchemy
from pydantic import BaseModel

from benchmarks.chaos import sabotage
from benchmarks.chaos.journal import Journal, JournalEntry
from envoy_flask import Ask, Block, Diff, Envoy, ToolContext, ToolError, Toolset, tool
from envoy_flask.config import Settings
from envoy_flask.providers import (
    CallRequest,
    Cancel,
    Finish,
    Model,
    Provider,
    Request,
    StreamEvent,
    TextDelta,
    Usage,
    UserMessage,
)
from envoy_flask.standalone.storage import database_config

REPLY = [f"word{number} " for number in range(12)]
OWN_LIMIT = 100
"""Above it, finance has to approve a refund."""
EXPIRY_SECONDS = 2
SPEND_ALONE, ACCOUNT_LIMIT = 150, 250
_OVER_THE_LIMIT = {"sum": "args.amount", "per": "facts.account", "op": ">", "value": ACCOUNT_LIMIT}
RULES: dict[str, dict[str, Any]] = {
    "wire": {"approver": "legal"},
    "large": {
        "tools": ["spend"],
        "when": [{"field": "args.amount", "op": ">", "value": SPEND_ALONE}],
        "approver": "finance",
    },
    "limit": {
        "tools": ["spend"],
        "when": [_OVER_THE_LIMIT | {"period": "hour"}],
        "deny": True,
        "message": "The account is spent.",
    },
}
"""The admin's, by key."""


@dataclass(frozen=True)
class User:
    """Holds the role that it is named for."""

    id: str


def expires(amount: int) -> bool:
    return amount % 7 == 0


def new_intent() -> str:
    """It names the account that everyone spends from for ten seconds, so totals keep filling."""
    return f"{int(time.time() / 10)}-{uuid.uuid4().hex}"


def account_of(intent: str) -> str:
    return intent.partition("-")[0]


class Spending(BaseModel):
    account: str


def _spending(ctx: ToolContext, args: dict[str, Any]) -> Spending:
    return Spending(account=account_of(args["intent"]))


def _folder() -> Path:
    return Path(os.environ["ENVOY_DATA_DIR"])


@contextmanager
def _journalled(name: str, intent: str, call_id: str = "", amount: int = 0) -> Iterator[str]:
    journal = Journal(_folder() / "journal")
    run = uuid.uuid4().hex
    line = JournalEntry("entered", name, intent, run, call_id, amount, os.getpgrp(), time.time())
    journal.write(line)
    try:
        yield run
    except BaseException:
        journal.write(replace(line, event="refused", at=time.time()))
        raise
    journal.write(replace(line, event="returned", at=time.time()))


def _act(ctx: ToolContext, intent: str, amount: int) -> dict[str, str]:
    """Take a moment, and write down that it ran."""
    with _journalled(ctx.tool_name, intent, ctx.call_id, amount) as run:
        time.sleep(random.choice([0, 0.1, 0.5, 1]))
        if amount % 11 == 0:
            raise ToolError("The bank refused.")
    return {"receipt": run}


def _by_amount(ctx: ToolContext, args: dict[str, Any]) -> Ask:
    approver = "finance" if args["amount"] > OWN_LIMIT else None
    return Ask("It moves money.", approver, EXPIRY_SECONDS if expires(args["amount"]) else None)


def price() -> int:
    """Live data, which moves every few seconds in all processes alike."""
    return int(time.time() / 4)


def _show_price(ctx: ToolContext, args: dict[str, Any]) -> list[Block]:
    now = price()
    line = JournalEntry(
        "previewed", "sell", args["intent"], "", ctx.call_id, now, os.getpgrp(), time.time()
    )
    Journal(_folder() / "journal").write(line)
    return [Diff("Price", now, args["amount"])]


def _has_returned(ctx: ToolContext, args: dict[str, Any]) -> bool:
    lines = Journal(_folder() / "journal").read_on()
    return any((line.call_id, line.event) == (ctx.call_id, "returned") for line in lines)


TOOLS = [
    tool(_act, name="sell", consent="always", preview=_show_price),
    tool(_act, name="tip", consent="always", grantable="amount"),
    tool(_act, name="move", serial=lambda ctx, args: args["amount"] % 2),
    tool(_act, name="spend", facts=_spending),
    tool(_act, name="look", access="read"),
    tool(_act, name="pay", verify=_has_returned),
    tool(_act, name="refund", consent=_by_amount),
    # An admin's rule adds the role legal.
    tool(_act, name="wire", consent=lambda ctx, args: Ask("It is a wire.", approver="finance")),
    tool(_act, name="purge", permit=lambda: False),
]


class Obedient(Provider):
    """Streams a fixed text, then makes the calls that the person's message lists as JSON."""

    key = "chaos"
    models = (Model("model", demo=True),)

    def stream(self, request: Request, cancel: Cancel) -> Iterator[StreamEvent]:
        last = request.messages[-1]
        orders = json.loads(last.text) if isinstance(last, UserMessage) else []
        asked = next(m.text for m in reversed(request.messages) if isinstance(m, UserMessage))
        step = f"{json.loads(asked)[0][1]['intent']}:{len(request.messages)}"
        with _journalled("model", step):
            for word in REPLY:
                if cancel.wait(0.025):
                    return
                yield TextDelta(word)
        calls = tuple(CallRequest(uuid.uuid4().hex, name, json.dumps(a)) for name, a in orders)
        yield Finish("tool_calls" if calls else "stop", calls, Usage(1, 1))


def create_app() -> Flask:
    logging.basicConfig(format="%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s")
    logging.getLogger("envoy_flask").setLevel(logging.INFO)
    if os.environ.get("CHAOS_SABOTAGE"):
        sabotage.break_the_promises()
    app = Flask("chaos")
    app.config.update(database_config(Settings.load({}), _folder()), ENVOY_PLUGINS=[])
    Envoy(
        app,
        SQLAlchemy(app),
        current_user=lambda: None,
        load_user=User,
        roles=lambda user: {user.id},
        users=lambda owner: [User("finance"), User("legal")],
        tools=TOOLS,
        toolsets=[Toolset("chaos", tools=TOOLS)],
        providers=[Obedient()],
    )
    return app

"""Prometheus metrics. They are read from the database, so any worker answers for all."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from envoy_flask.db.store import database_now
from envoy_flask.db.tables.call import OUTCOMES, Call
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.db.tables.usage import DailyUsage
from envoy_flask.db.tables.webhook import Delivery

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

Sample = tuple[Mapping[str, str], float]


def exposition(session: Session) -> str:
    return "".join(f"{line}\n" for family in _families(session) for line in family)


def _families(session: Session) -> Iterator[Iterator[str]]:
    def counts(column: InstrumentedAttribute[str], *values: str) -> list[Sample]:
        query = select(column, func.count()).where(column.in_(values)).group_by(column)
        found = dict(session.execute(query).all())
        return [({column.key: value}, found.get(value, 0)) for value in values]

    def age(since: InstrumentedAttribute[datetime], condition: ColumnElement[bool]) -> list[Sample]:
        oldest = session.scalar(select(func.min(since)).where(condition))
        seconds = (database_now(session) - oldest).total_seconds() if oldest else 0
        return [({}, max(seconds, 0))]

    yield _family("chats", "Stored chats.", counts(Chat.state, "idle", "responding", "waiting"))
    yield _family("steps", "Open model requests.", counts(Message.status, "queued", "running"))
    yield _family(
        "calls",
        "The calls of stored chats.",
        counts(Call.status, "pending", "queued", "running", *OUTCOMES),
    )
    unresolved = select(func.count()).where(Call.status == "unknown", Call.resolution.is_(None))
    yield _family(
        "unresolved_calls",
        "Unknown calls whose outcome nobody has recorded.",
        [({}, session.scalar(unresolved) or 0)],
    )
    yield _family(
        "oldest_queued_step_seconds",
        "The age of the oldest step that waits for a worker.",
        age(Message.created_at, Message.status == "queued"),
    )
    yield _family(
        "oldest_pending_call_seconds",
        "The age of the oldest call that waits for a person.",
        age(Call.created_at, Call.status == "pending"),
    )
    yield _family(
        "webhook_deliveries",
        "Webhook messages that have not arrived.",
        counts(Delivery.status, "waiting", "failed"),
    )

    kinds = ("input", "output", "cached")
    sums: list[Any] = [
        func.sum(getattr(DailyUsage, f"{kind}_tokens")).label(kind) for kind in kinds
    ]
    by_model = select(DailyUsage.model, func.sum(DailyUsage.cost).label("cost"), *sums)
    usage = session.execute(by_model.group_by(DailyUsage.model)).mappings().all()
    yield _family(
        "tokens_total",
        "Tokens used.",
        [({"model": row["model"], "kind": kind}, row[kind]) for row in usage for kind in kinds],
    )
    yield _family(
        "cost_dollars_total",
        "Spend on models whose price is known.",
        [({"model": row["model"]}, row["cost"]) for row in usage],
    )


def _family(name: str, meaning: str, samples: Iterable[Sample]) -> Iterator[str]:
    yield f"# HELP envoy_{name} {meaning}"
    yield f"# TYPE envoy_{name} {'counter' if name.endswith('_total') else 'gauge'}"
    for labels, value in samples:
        pairs = ",".join(f'{label}="{_escaped(text)}"' for label, text in labels.items())
        yield f"envoy_{name}{{{pairs}}} {value}" if pairs else f"envoy_{name} {value}"


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")

"""Prometheus metrics. They are read from the database, so any worker answers for all."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, func, select, text
from sqlalchemy.orm import InstrumentedAttribute, QueryableAttribute, Session

from envoy_flask.db.states import OUTCOMES, CallState
from envoy_flask.db.store import database_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.db.tables.process import living, overdue_tools
from envoy_flask.db.tables.usage import DailyUsage, ProviderTally
from envoy_flask.db.tables.webhook import Delivery
from envoy_flask.usage.tally import BUCKETS

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

Sample = tuple[Mapping[str, str], float]


def exposition(session: Session) -> str:
    return "".join(f"{line}\n" for family in _families(session) for line in family)


def _families(session: Session) -> Iterator[Iterator[str]]:
    def counts(column: QueryableAttribute[str], *values: str) -> list[Sample]:
        query = select(column, func.count()).where(column.in_(values)).group_by(text(column.key))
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
    by_tool = select(Call.tool, Call.status, func.count()).where(Call.plugin.is_not(None))
    yield _family(
        "tool_calls",
        "The same by tool, without the names that models made up.",
        [
            ({"tool": tool, "status": status}, n)
            for tool, status, n in session.execute(by_tool.group_by(Call.tool, text("status")))
        ],
    )
    yield _family(
        "hanging_threads",
        "Threads that a tool still holds after its call timed out.",
        [({"tool": tool}, threads) for tool, threads in overdue_tools(living(session)).items()],
    )
    yield from _of_providers(session.scalars(select(ProviderTally)).all())
    unresolved = select(func.count()).where(Call.state == CallState.UNKNOWN)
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
        age(Call.created_at, Call.has_status("pending")),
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


def _of_providers(rows: Sequence[ProviderTally]) -> Iterator[Iterator[str]]:
    for name, column, meaning in (
        ("provider_requests_total", "requests", "Requests to models, by how they ended."),
        ("provider_seconds_total", "seconds", "The time that those requests took."),
    ):
        sums: dict[tuple[str, str], float] = defaultdict(int)
        for row in rows:
            sums[row.model, row.outcome] += getattr(row, column)
        yield _family(
            name, meaning, [({"model": m, "outcome": o}, n) for (m, o), n in sums.items()]
        )

    name = "provider_first_event_seconds"
    yield _family(name, "The wait for a successful reply to begin.", (), "histogram")
    for model in sorted({row.model for row in rows}):
        its = [row for row in rows if (row.model, row.outcome) == (model, "ok")]
        for place, bound in enumerate((*BUCKETS, "+Inf")):
            within = sum(row.requests for row in its if row.bucket <= place)
            yield _samples(f"{name}_bucket", [({"model": model, "le": str(bound)}, within)])
        yield _samples(f"{name}_count", [({"model": model}, within)])
        yield _samples(
            f"{name}_sum", [({"model": model}, sum(row.first_event_seconds for row in its))]
        )


def _family(
    name: str, meaning: str, samples: Iterable[Sample], kind: str = "gauge"
) -> Iterator[str]:
    yield f"# HELP envoy_{name} {meaning}"
    yield f"# TYPE envoy_{name} {'counter' if name.endswith('_total') else kind}"
    yield from _samples(name, samples)


def _samples(name: str, samples: Iterable[Sample]) -> Iterator[str]:
    for labels, value in samples:
        pairs = ",".join(f'{label}="{_escaped(text)}"' for label, text in labels.items())
        yield f"envoy_{name}{{{pairs}}} {value}" if pairs else f"envoy_{name} {value}"


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")

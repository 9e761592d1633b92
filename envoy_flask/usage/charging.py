"""Charging a step: to its message, and to the day's totals that budgets and the overview read."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from sqlalchemy import Insert, select, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from envoy_flask.db.tables.base import new_id, utc_now
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.db.tables.usage import VISITORS, DailyUsage, spender_of
from envoy_flask.providers import Usage
from envoy_flask.usage import prices

# A server's count is believed up to here, so that a wild one cannot overflow a column.
_MOST_TOKENS = 100_000_000


def warm_up() -> None:
    """Load the prices, which takes too long to do inside a transaction."""
    prices.load_library()


def record(
    session: Session, chat: Chat, message: Message, usage: Usage, *, estimated: bool, free: bool
) -> None:
    """Add one attempt's usage. A step may be charged for several."""
    model_id = message.model or chat.model
    usage, cost = charge_day(session, chat, model_id, usage, estimated=estimated, free=free)
    _charge_message(message, usage, cost, estimated)


def charge_day(
    session: Session, chat: Chat, model_id: str, usage: Usage, *, estimated: bool, free: bool
) -> tuple[Usage, float | None]:
    """Add to the totals of the chat's person, and return what was counted, with its cost."""
    billed, counts = usage.cost, (usage.input, usage.output, usage.cache_read, usage.cache_write)
    usage = Usage(*(min(max(count, 0), _MOST_TOKENS) for count in counts))
    cost = 0.0 if free else prices.cost_of(session, model_id, usage) if billed is None else billed

    tokens = usage.input + usage.output
    amounts = {
        "input_tokens": usage.input,
        "output_tokens": usage.output,
        "cached_tokens": usage.cache_read,
        "estimated_tokens": tokens if estimated else 0,
        "unpriced_tokens": tokens if cost is None else 0,
        "cost": cost or 0.0,
    }
    row = {
        "owner": chat.owner,
        "day": utc_now().date(),
        "spender": VISITORS if chat.user_id is None else spender_of(chat.user_id),
        "assistant": (chat.assistant or "") if chat.user_id is None else "",
        "model": model_id,
        "user_name": "Visitors" if chat.user_id is None else chat.user_name,
    }
    add_up(session, DailyUsage, row, amounts)
    return usage, cost


def add_up(session: Session, table: Any, row: dict[str, Any], amounts: Mapping[str, float]) -> None:
    """Insert a row of sums, or add to the one that has its key."""
    connection = session.connection()
    connection.execute(_adding_up(connection.dialect.name, table, *amounts), {**row, **amounts})


@cache
def _adding_up(dialect: str, table: Any, *amounts: str) -> Insert:
    """The upsert statement, cached because building it costs more than running it."""
    first = (postgresql if dialect == "postgresql" else sqlite).insert(table)
    sums = {name: getattr(table, name) + first.excluded[name] for name in amounts}
    key = list(table.__table__.primary_key)
    upsert: Insert = first.on_conflict_do_update(index_elements=key, set_=sums)
    return upsert


def _charge_message(message: Message, usage: Usage, cost: float | None, estimated: bool) -> None:
    so_far = 0.0 if message.input_tokens is None else message.cost
    message.cost = None if cost is None or so_far is None else so_far + cost
    message.input_tokens = (message.input_tokens or 0) + usage.input
    message.output_tokens = (message.output_tokens or 0) + usage.output
    message.cached_tokens = (message.cached_tokens or 0) + usage.cache_read
    message.usage_estimated = bool(message.usage_estimated) or estimated


def unlink_forgotten(session: Session) -> None:
    """Anonymise forgotten people's usage, for the days that no cap counts any more."""
    this_month = utc_now().date().replace(day=1)
    past = DailyUsage.forgotten.in_([True]) & (DailyUsage.day < this_month)
    for spender in session.scalars(select(DailyUsage.spender).where(past).distinct()).all():
        theirs = update(DailyUsage).where(past, DailyUsage.spender == spender)
        session.execute(theirs.values(spender=new_id(), forgotten=False))

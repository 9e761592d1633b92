"""Reading the ledger. Every query walks an index, so its cost does not grow with the table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Annotated, Any, Literal, Self, TypeVar
from zoneinfo import ZoneInfo

from pydantic import Field, ValidationInfo, field_validator
from sqlalchemy import ColumnElement, func, literal, select, tuple_
from sqlalchemy.orm import InstrumentedAttribute, Session, aliased

from envoy_flask.audit.entries import ENTRIES, Entry, read_entries
from envoy_flask.db import ledger_values
from envoy_flask.db.store import Store, database_now
from envoy_flask.db.tables.base import UtcTime, WideInteger
from envoy_flask.db.tables.ledger import LedgerEntry, RuleMatch
from envoy_flask.db.tables.preference import preferences_of
from envoy_flask.errors import BadInput
from envoy_flask.forms import Form

Status = Literal["pending", "queued", "running", "ok", "failed", "denied", "declined", "unknown"]
Cursor = Annotated[str, Field(pattern=r"^[0-9]{1,17}-[0-9]{1,18}$")]
"""A place in the ledger. It holds the time too, so it outlives the row that it came from."""

_Day = Annotated[date, Field(ge=date(1970, 1, 1), le=date(9000, 1, 1))]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_FIRST_BATCH, _BATCH, _BATCH_CHARS = 50, 500, 1_000_000
T = TypeVar("T")


class Filter(Form):
    chat: str | None = None
    call: str | None = None
    user: str | None = None
    actor: str | None = None
    """Their own entries. With a `status`, any entry of a call that they decided."""
    tool: str | None = None
    rule: str | None = None
    """The key of an admin's rule that the call has met, enforced or watching."""
    q: Annotated[str, Field(max_length=ledger_values.LONGEST)] | None = None
    """A value in the call's arguments or facts."""
    status: Status | None = None
    since: _Day | None = None
    until: _Day | None = None
    """Days in the owner's time zone, both included."""

    @classmethod
    def from_query(cls, query: Mapping[str, str], *also_known: str) -> Self:
        """Refuse an unknown filter name: ignoring it would return the whole ledger."""
        known = [*cls.model_fields, *also_known]
        if unknown := sorted(query.keys() - known):
            raise BadInput(f"There is no filter {unknown[0][:50]!r}. Use {', '.join(known)}.")
        return cls.from_form(query)

    @field_validator("until")
    @classmethod
    def _follow_since(cls, until: date, info: ValidationInfo) -> date:
        if until < (info.data.get("since") or until):
            raise ValueError("The last day must not be before the first")
        return until


class Paging(Form):
    after: Cursor | None = None
    before: Cursor | None = None
    limit: int = Field(default=1000, ge=1, le=1000)


def cursor_of(entry: Any) -> str:
    return f"{(entry.at - _EPOCH) // _MICROSECOND}-{entry.id}"


def entries(
    session: Session,
    owner: str,
    wanted: Filter,
    *,
    limit: int | None = None,
    after: str | None = None,
    before: str | None = None,
    newest_first: bool = False,
    also: Sequence[ColumnElement[bool]] = (),
    as_of: str | None = None,
    most_chars: int | None = None,
) -> list[Entry]:
    query = ENTRIES.where(*_conditions(session, owner, wanted), *also)
    place = tuple_(LedgerEntry.at, LedgerEntry.id)
    if after:
        query = query.where(place > _place(after))
    if before := before or as_of:
        query = query.where(place < _place(before))
    order = [key.desc() if newest_first else key for key in (LedgerEntry.at, LedgerEntry.id)]
    return read_entries(session, query.order_by(*order).limit(limit), most_chars)


def batches(
    store: Store, owner: str, wanted: Filter, read: Callable[..., list[T]]
) -> Iterator[list[T]]:
    """All that matched when it began, oldest first. No session stays open for a slow reader."""
    with store.read() as session:
        end = f"{(database_now(session) - _EPOCH) // _MICROSECOND + 1}-0"
    after, limit = None, _FIRST_BATCH
    while True:
        with store.read() as session:
            batch = read(
                session, owner, wanted, limit=limit, after=after, as_of=end, most_chars=_BATCH_CHARS
            )
        if not batch:
            return
        yield batch
        # The database may prepare every row that is asked for, even if few of them fit.
        after, limit = cursor_of(batch[-1]), min(2 * len(batch), _BATCH)


def _place(cursor: str) -> ColumnElement[Any]:
    entry_id = int(cursor.partition("-")[2])
    return tuple_(literal(moment_of(cursor), UtcTime()), literal(entry_id, WideInteger))


def moment_of(cursor: str) -> datetime:
    return _EPOCH + int(cursor.partition("-")[0]) * _MICROSECOND


def _conditions(session: Session, owner: str, wanted: Filter) -> Iterator[ColumnElement[bool]]:
    # The index on chat or call is far faster, but SQLite prefers one that begins with the owner, to
    # avoid a sort. Wrapping the column in an expression stops it from using those.
    few = bool(wanted.chat or wanted.call)
    if wanted.q:
        has_value, is_rare = ledger_values.holding(session, owner, wanted.q)
        few = few or is_rare
        yield has_value
    yield (LedgerEntry.owner + "" if few else LedgerEntry.owner) == owner
    columns = {
        LedgerEntry.chat_id: wanted.chat,
        LedgerEntry.call_id: wanted.call,
        LedgerEntry.user_id: wanted.user,
        LedgerEntry.tool: wanted.tool,
        LedgerEntry.status: wanted.status,
    }
    yield from (column == value for column, value in columns.items() if value is not None)
    if wanted.actor and wanted.status:
        # An outcome is an entry of its own, which names nobody.
        yield decided_by(owner, wanted.actor)
    elif wanted.actor:
        yield LedgerEntry.actor_id == wanted.actor
    if wanted.rule:
        met = select(RuleMatch.call_id).filter_by(owner=owner, key=wanted.rule)
        yield LedgerEntry.call_id.in_(met)
    if not (wanted.since or wanted.until):
        return
    zone = ZoneInfo(preferences_of(session, owner).timezone)
    if wanted.since:
        yield LedgerEntry.at >= start_of(wanted.since, zone)
    if wanted.until:
        yield LedgerEntry.at < start_of(wanted.until + timedelta(days=1), zone)


def decided_by(owner: str, actor: str) -> ColumnElement[bool]:
    other = aliased(LedgerEntry)
    theirs = select(other.call_id).where(other.owner == owner, other.actor_id == actor)
    return LedgerEntry.call_id.in_(theirs.where(other.event != "noted"))


def start_of(day: date, zone: tzinfo = UTC) -> datetime:
    return datetime.combine(day, time(), zone)


def choices(
    session: Session,
    owner: str,
    column: InstrumentedAttribute[Any],
    label: InstrumentedAttribute[Any],
    limit: int = 1000,
) -> list[tuple[str, str]]:
    """A column's different values with the latest label of each, by hopping along its index."""
    ours = LedgerEntry.owner == owner
    first = select(func.min(column).label("value")).where(ours, column.is_not(None))
    hops = first.cte("hops", recursive=True)
    following = select(func.min(column)).where(ours, column > hops.c.value).scalar_subquery()
    hops = hops.union_all(select(following).where(hops.c.value.is_not(None)))
    latest = select(label).where(ours, column == hops.c.value).order_by(LedgerEntry.at.desc())
    query = select(hops.c.value, latest.limit(1).scalar_subquery()).where(hops.c.value.is_not(None))
    found = [(value, name or value) for value, name in session.execute(query.limit(limit))]
    return sorted(found, key=lambda choice: choice[1].casefold())

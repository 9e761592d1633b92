"""Filling a SQLite database with many rows, in one statement a table."""

from sqlalchemy import Column, ColumnElement, Table, insert, literal, literal_column, select

from envoy_flask.db.store import Store
from envoy_flask.db.tables.base import Base
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.db.tables.total import TotalShare

USERS = 100
_USER = f"'user-' || (n % {USERS})"
_IN_THE_LAST_MONTH = "strftime('%Y-%m-%d %H:%M:%f000', 'now', (n * 2.5 - 2500000) || ' seconds')"


def add_chats(store: Store, owner: str, numbers: range) -> None:
    """Each with a question and an answer."""
    _add(
        store,
        Chat,
        numbers,
        id="'chat-' || n",
        owner=f"'{owner}'",
        user_id=_USER,
        user_name=_USER,
        origin="'page'",
        title="'Order ' || n",
        model="'anthropic:claude-sonnet-5-6'",
        changed_at=_IN_THE_LAST_MONTH,
        active_at=_IN_THE_LAST_MONTH,
    )
    add_messages(store, "'chat-' || (n / 2)", range(2 * numbers.start, 2 * numbers.stop))


def add_messages(store: Store, chat_id: str, numbers: range) -> None:
    _add(
        store,
        Message,
        numbers,
        chat_id=chat_id,
        turn="n / 2 + 1",
        role="iif(n % 2, 'assistant', 'user')",
        text="'Order **' || n || '** was sent on Monday, and it should arrive within three days.'",
        input_tokens="iif(n % 2, 100, NULL)",
        output_tokens="iif(n % 2, 20, NULL)",
    )


def add_ledger_rows(store: Store, owner: str, numbers: range) -> None:
    """Four rows a call, over 100 users and 20 tools."""
    _add(
        store,
        LedgerEntry,
        numbers,
        # The seal looks only above 0. It would spend a core on failing to prove these rows.
        id="n - 100000000",
        at=_IN_THE_LAST_MONTH,
        owner=f"'{owner}'",
        chat_id="'chat-' || (n / 12)",
        call_id="'call-' || (n / 4)",
        user_id=_USER.replace("n %", "n / 4 %"),
        user_name=_USER.replace("n %", "n / 4 %"),
        tool="'lookup_' || (n / 4 % 20)",
        arguments="json_object('order_id', n)",
        event=_by_place("requested", "approved", "started", "settled"),
        status=_by_place("pending", "queued", "running", "ok"),
        final="n % 4 = 3",
        waited_seconds="iif(n % 4 = 1, 30, NULL)",
    )


def add_shares(store: Store, total_id: str, numbers: range) -> None:
    """Those of calls that were made just now."""
    _add(
        store,
        TotalShare,
        numbers,
        call_id="'call-' || n",
        total_id=f"'{total_id}'",
        amount="'5'",
        at="strftime('%Y-%m-%d %H:%M:%f000', 'now')",
        outlasts_failure="0",
    )


def _by_place(*words: str) -> str:
    cases = " ".join(f"WHEN {place} THEN '{word}'" for place, word in enumerate(words))
    return f"CASE n % {len(words)} {cases} END"


def _add(store: Store, model: type[Base], numbers: range, /, **values: str) -> None:
    """Each value is SQL, in which `n` is the row's number. Other columns take their defaults."""
    table = model.__table__
    assert isinstance(table, Table)
    first = select(literal(numbers.start).label("n")).cte("numbers", recursive=True, nesting=True)
    every = first.union_all(select(first.c.n + 1).where(first.c.n + 1 < numbers.stop))
    columns: list[Column[object]] = [table.c[name] for name in values]
    fields: list[ColumnElement[object]] = [literal_column(sql) for sql in values.values()]
    rows = select(*fields).select_from(every)
    with store.write() as session:
        session.connection().exec_driver_sql("PRAGMA cache_size = -500000")
        session.execute(insert(table).from_select(columns, rows))

"""Finding calls by a value, beside another filter: `python -m benchmarks.speed.finding`."""

import statistics
import tempfile
import time

from sqlalchemy import create_engine, insert

from benchmarks.speed import seeding
from envoy_flask.audit.call_records import CallFilter, records
from envoy_flask.db import schema
from envoy_flask.db.ledger_values import digests_of
from envoy_flask.db.store import Store
from envoy_flask.db.tables.ledger import LedgerValue

CALLS = 100_000
FILTERS = {
    "by user and outcome": CallFilter(user="user-7", status="ok"),
    "a value of one call": CallFilter(q="#1042"),
    "a value of one call in 60": CallFilter(q="shop-7"),
    "a value of every call": CallFilter(q="usd"),
    "a value of only the oldest 3,000 calls": CallFilter(q="old"),
}


def _fill(store: Store) -> None:
    seeding.add_ledger_rows(store, "shop", range(4 * CALLS))
    rows = [
        {"call_id": f"call-{n}", "digest": digest}
        for n in range(CALLS)
        for digest in digests_of("shop", [n, "USD", f"shop-{n % 60}", "old" * (n < 3000)], None)
    ]
    with store.write() as session:
        session.connection().execute(insert(LedgerValue), rows)


def _milliseconds(store: Store, wanted: CallFilter) -> float:
    with store.read() as session:
        start = time.process_time()
        assert records(session, "shop", wanted, limit=51, newest_first=True)
        return (time.process_time() - start) * 1000


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        store = Store(create_engine(f"sqlite:///{folder}/ledger.db"))
        schema.upgrade(store)
        _fill(store)
        usual = None
        for name, wanted in FILTERS.items():
            took = statistics.median(_milliseconds(store, wanted) for _ in range(9))
            usual = usual or took
            print(f"| {name} | {took:.0f} | {took / usual:.1f} |")


if __name__ == "__main__":
    main()

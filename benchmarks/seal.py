"""The seal's time and memory by the ledger's size. Run: python -m benchmarks.seal [ENTRIES...]"""

import resource
import sys
import tempfile
import time
from collections.abc import Callable

from sqlalchemy import create_engine

from envoy_flask.audit.seal_check import verify
from envoy_flask.db import schema
from envoy_flask.db.seal.chain import seal_new
from envoy_flask.db.store import Store
from envoy_flask.db.tables.base import new_id, utc_now
from envoy_flask.db.tables.ledger import LedgerEntry

BATCH = 500


def report(name: str, count: int, work: Callable[[Store], object], store: Store) -> None:
    start = time.process_time()
    work(store)
    each = (time.process_time() - start) / count * 1e6
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{name} {count:,} entries: {each:.0f} µs of CPU each, process peak {peak:.0f} MB")


def entry(order: int) -> LedgerEntry:
    return LedgerEntry(
        at=utc_now(),
        owner="north",
        chat_id=new_id(),
        call_id=new_id(),
        user_id="agent",
        user_name="agent",
        tool="look_up",
        arguments={"order": order},
        event="settled",
        status="ok",
        final=True,
    )


def measure(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        store = Store(create_engine(f"sqlite:///{folder}/ledger.db"))
        store.secret_keys = lambda: ["benchmark"]
        schema.upgrade(store)
        for start in range(0, count, BATCH):
            numbers = range(start, min(start + BATCH, count))
            with store.write() as session:
                session.add_all(map(entry, numbers))
        report("seal", count, seal_new, store)
        report("verify", count, verify_intact, store)
        store.engine.dispose()


def verify_intact(store: Store) -> None:
    if fault := verify(store).first_fault:
        raise SystemExit(fault)


if __name__ == "__main__":
    for size in sys.argv[1:] or (10_000, 100_000):
        measure(int(size))

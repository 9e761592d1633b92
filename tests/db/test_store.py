"""The store's transactions, whatever options the host gave its engine."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from sqlalchemy import create_engine, event, select, text

from envoy_flask.db.store import OUTAGES, Store
from envoy_flask.db.tables.plugin import NameChoice
from envoy_flask.db.transactions import Superseded

FORK_IN_THE_SET_UP = """
import os, sys, threading
from sqlalchemy import create_engine, text
from envoy_flask.db.store import Store

host, has_begun = create_engine(sys.argv[1]), threading.Event()
host.dialect.initialize = lambda _: (has_begun.set(), threading.Event().wait())
threading.Thread(target=Store(host, timeout=1).engine.connect, daemon=True).start()
has_begun.wait()
if os.fork():
    os.wait()
else:
    print(host.connect().scalar(text("SELECT 1")))
"""


@pytest.mark.both_databases
@pytest.mark.parametrize("options", [{}, {"isolation_level": "AUTOCOMMIT"}])
def test_failed_transaction_stays_undone_where_the_host_skips_rollbacks(site, options):
    store = Store(create_engine(site.rt.store.engine.url, skip_autocommit_rollback=True, **options))
    with store.peek() as session:
        session.execute(text("SELECT 1"))
    with suppress(Superseded), store.write() as session:
        session.add(NameChoice(name="failed", plugin="shop"))
        session.flush()
        raise Superseded
    with store.write() as session:
        session.add(NameChoice(name="kept", plugin="shop"))
    with store.read() as session:
        assert session.scalars(select(NameChoice.name)).all() == ["kept"]
    store.engine.dispose()


def test_what_the_hosts_connect_hook_sets_holds_in_every_session(postgres):
    host = create_engine(postgres.create_database())
    event.listen(host, "connect", lambda new, _: new.execute("SET application_name = 'shop'"))
    store = Store(host)
    for opened in (store.read, store.peek, store.write):
        with opened() as session:
            assert session.scalar(text("SHOW application_name")) == "shop"
    store.engine.dispose()


@pytest.mark.parametrize("first", ["host", "envoy"])
def test_no_connection_is_used_while_another_pools_first_sets_the_dialect_up(postgres, first):
    host = create_engine(postgres.create_database())
    initialize, has_begun, may_go_on = host.dialect.initialize, threading.Event(), threading.Event()

    def initialize_slowly(connection):
        has_begun.set()
        may_go_on.wait()
        initialize(connection)

    def ask(engine):
        with engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
            return connection.scalar(text("SELECT 1"))

    host.dialect.initialize = initialize_slowly
    ours = Store(host, timeout=1).engine
    early, late = (host, ours) if first == "host" else (ours, host)
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(ask, early)
        try:
            has_begun.wait()
            with pytest.raises(OUTAGES, match="still being set up"):
                ask(late)
        finally:
            may_go_on.set()
        assert (answer.result(), ask(late)) == (1, 1)
    host.dispose()
    ours.dispose()


@pytest.mark.parametrize("first", ["host", "envoy"])
def test_nobody_waits_on_for_a_set_up_of_the_dialect_that_has_failed(tmp_path, first):
    host = create_engine(f"sqlite:///{tmp_path}/new.db")
    initialize, has_begun, is_awaited = (
        host.dialect.initialize,
        threading.Event(),
        threading.Event(),
    )

    def fail_at_first(connection):
        if has_begun.is_set():
            return initialize(connection)
        has_begun.set()
        is_awaited.wait()
        raise ConnectionResetError

    def ask(engine):
        with engine.connect() as connection:
            return connection.scalar(text("SELECT 1"))

    host.dialect.initialize = fail_at_first
    event.listen(host, "connect", lambda *_: is_awaited.set())
    ours = Store(host, timeout=10).engine
    early, late = (host, ours) if first == "host" else (ours, host)
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(ask, early)
        has_begun.wait()
        with pytest.raises(OUTAGES, match="could not be set up"):
            ask(late)
        assert isinstance(answer.exception(), ConnectionResetError)
    for engine in (late, early):
        engine.dispose()
        assert ask(engine) == 1
        engine.dispose()


def test_fork_does_not_wait_for_a_set_up_that_stayed_in_its_parent(tmp_path):
    command = [sys.executable, "-c", FORK_IN_THE_SET_UP, f"sqlite:///{tmp_path}/new.db"]
    assert subprocess.check_output(command, text=True) == "1\n"


@pytest.mark.sqlite_only
def test_sqlite_reuses_the_connection_that_was_used_last(site):
    store = Store(create_engine(site.rt.store.engine.url))
    with store.glance() as last, store.glance():
        expected = last.connection.dbapi_connection
    with store.glance() as again:
        assert again.connection.dbapi_connection is expected
    store.engine.dispose()

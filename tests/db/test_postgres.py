"""PostgreSQL behind a bad network, and behind a pooler."""

import os
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from datetime import timedelta

import pytest
from sqlalchemy import NullPool, create_engine, event, make_url, text, update

from envoy_flask import Ask
from envoy_flask.chats import commands
from envoy_flask.db.store import OUTAGES, CommitUnknown, DatabaseFault, Store
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Chat
from envoy_flask.db.transactions import Superseded
from envoy_flask.errors import Missing
from envoy_flask.text import storable
from scripts.tcp_proxy import TcpProxy
from tests.support.desk import asks_for, refund_of
from tests.support.host import MODEL, Site, calls_of
from tests.support.postgres import Postgres
from tests.support.programs import free_port, need
from tests.support.provider_server import Reply
from tests.support.waiting import until


@pytest.fixture
def site_at(postgres, postgres_template, provider, desk):
    with ExitStack() as stack:

        def make(port, *tools, **config):
            url = make_url(postgres.create_database(like=postgres_template)).set(port=port)
            config |= provider.env | {"ENVOY_MODELS": MODEL, "ENVOY_PLUGINS": ()}
            return stack.enter_context(closing(Site(url, config, tools)))

        yield make


@pytest.fixture
def network(postgres):
    with TcpProxy(postgres.port) as proxy:
        yield proxy


def test_all_recovers_when_open_connections_go_silent(network, site_at, desk, waiting):
    expiring = desk.refund(consent=lambda ctx, args: Ask("Sure?", expires_in=3600))
    site = site_at(network.port, expiring, ENVOY_LEASE_SECONDS=4)
    api = site.api()
    chat_id, _ = waiting(site, refund_of(5))
    with site.rt.store.write() as session:
        session.execute(update(Call).values(deadline=utc_now() + timedelta(seconds=2)))
    network.silence()
    until(lambda: api.get("/healthz").status_code == 200)
    until(lambda: api.get(f"/api/chats/{chat_id}").json.get("state") == "idle")
    assert calls_of(api.chat(chat_id))[0]["status"] == "declined"


def test_connection_that_goes_silent_as_it_is_set_up_is_dropped(network, postgres):
    url = make_url(postgres.create_database()).set(port=network.port)
    host = create_engine(url)
    event.listen(host, "connect", lambda *_: network.silence(), insert=True, once=True)
    store, failures = Store(host, timeout=0.5), []

    def ask():
        with store.peek() as session:
            return session.scalar(text("SELECT 1"))

    def ask_first():
        try:
            ask()
        except OUTAGES as error:
            failures.append(error)

    threading.Thread(target=ask_first, daemon=True).start()
    until(lambda: failures)
    assert ask() == 1
    store.engine.dispose()


def test_commit_whose_answer_is_lost_is_a_success(network, site_at, caplog):
    site = site_at(network.port)
    site.rt.start = lambda: None
    api = site.api()
    api.new_chat()
    network.commits_to_lose = 1
    chat_id = api.new_chat()
    network.commits_to_lose = 1
    api.send(chat_id)
    assert len(api.get("/api/chats").json["chats"]) == 2
    assert [m["role"] for m in api.chat(chat_id)["messages"]] == ["user", "assistant"]
    assert caplog.text.count("It is committed") == 2


def test_commit_that_a_crash_undid_is_not_taken_for_the_next_with_its_id():
    with closing(Postgres()) as server:
        others = create_engine(server.create_database(), poolclass=NullPool)
        store = Store(others)

        def ask(sql):
            with suppress(*OUTAGES), others.begin() as connection:
                return connection.scalar(text(sql))

        def restart(backend):
            server.stop(signal.SIGQUIT)
            server.start()

        def recover(backend):
            before = ask(reset := "SELECT stats_reset FROM pg_stat_bgwriter")
            os.kill(backend, signal.SIGKILL)
            until(lambda: ask(reset) not in (None, before))

        def write_through(crash, is_given_again):
            with store.write() as session:
                ours = session.scalar(text(next_id := "SELECT pg_current_xact_id()::text::bigint"))
                crash(session.scalar(text("SELECT pg_backend_pid()")))
                until(lambda: not is_given_again or (ask(next_id) or 0) >= ours)

        for case in ((restart, False), (restart, True), (recover, True)):
            with pytest.raises(CommitUnknown):
                write_through(*case)


@pytest.mark.parametrize("style", ["SQL,DMY", "German", "Postgres"])
def test_fate_of_a_commit_is_found_however_the_server_writes_times(network, postgres, style):
    url = make_url(postgres.create_database()).set(port=network.port)
    options = {"options": f"-c DateStyle={style} -c TimeZone=America/St_Johns"}
    store = Store(create_engine(url, connect_args=options, poolclass=NullPool))
    with store.write():
        network.commits_to_lose = 1
    assert (network.commits_to_lose, store.commits) == (0, 1)


def test_lost_commit_is_unknown_to_a_role_that_may_not_ask(network, postgres):
    url = make_url(postgres.create_database()).set(port=network.port)
    with create_engine(url, poolclass=NullPool).begin() as connection:
        connection.execute(text(f"CREATE ROLE {url.database} LOGIN"))
        connection.execute(text("REVOKE SELECT ON pg_stat_bgwriter FROM PUBLIC"))
    store = Store(create_engine(url.set(username=url.database), poolclass=NullPool))
    with pytest.raises(CommitUnknown), store.write():
        network.commits_to_lose = 1


@pytest.mark.parametrize("code", ["internal_error", "feature_not_supported"])
def test_lost_commit_is_unknown_if_the_server_fails_to_answer_for_it(network, postgres, code):
    url = make_url(postgres.create_database()).set(port=network.port)
    options = {"options": "-c search_path=public,pg_catalog"}
    engine = create_engine(url, connect_args=options, poolclass=NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql(
            "CREATE FUNCTION pg_xact_status(xid8) RETURNS text LANGUAGE plpgsql "
            f"AS 'BEGIN RAISE {code}; END'"
        )
    with pytest.raises(CommitUnknown), Store(engine).write():
        network.commits_to_lose = 1


@pytest.mark.parametrize("chat_id", ["' OR ''='", "\\'; SELECT 1; --", "%s %(caller)s $1", "é\0"])
def test_id_of_a_locked_caller_stays_text(postgres, site_at, chat_id):
    site = site_at(postgres.port)
    other = site.api().new_chat()
    with pytest.raises(Missing), site.rt.chats.locked(chat_id):
        pass
    with site.rt.store.write() as session:
        session.add(Chat(id=chat_id, owner="north", user_name="", origin="api", model=MODEL))
    with site.rt.chats.locked(chat_id) as tx:
        assert (tx.chat.id, tx.chat.revision) == (storable(chat_id), 1)
    assert commands.get(site.rt.chats, site.person("agent"), other).revision == 0


def test_connection_to_a_standby_is_not_kept(postgres):
    def write():
        with store.write() as session:
            session.execute(text("CREATE TABLE made (id integer)"))

    def be_read_only(connection, _):
        if not has_failed_over:
            connection.execute("SET default_transaction_read_only = on")
            connection.commit()

    def connections():
        count = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
        with store.peek() as session:
            return session.scalar(text(count))

    has_failed_over = False
    store = Store(create_engine(postgres.create_database()), timeout=30)
    event.listen(store.engine, "connect", be_read_only)
    for _ in range(10):
        # The outer session is a connection that is in use at that moment.
        with store.peek(), pytest.raises(OUTAGES):
            write()
    has_failed_over = True
    write()
    until(lambda: connections() <= 3)
    store.engine.dispose()


def test_hosts_own_read_only_connection_is_left_alone(postgres):
    host = create_engine(postgres.create_database())
    Store(host)
    with host.connect() as connection:
        connection.execute(text("SET TRANSACTION READ ONLY"))
        with pytest.raises(OUTAGES):
            connection.execute(text("CREATE TABLE made (id integer)"))
        assert not connection.invalidated
    host.dispose()


def test_lock_is_undone_with_its_transaction(postgres, site_at):
    site = site_at(postgres.port)
    chat_id = site.api().new_chat()
    with pytest.raises(Superseded), site.rt.chats.locked(chat_id):
        raise Superseded
    assert commands.get(site.rt.chats, site.person("agent"), chat_id).revision == 0


@pytest.mark.both_databases
def test_lasting_error_is_not_waited_out(site):
    def write(tx):
        too_big = "SELECT repeat('x', 2000000000)"
        tx.session.execute(text("SELECT * FROM gone" if site.rt.store.is_sqlite else too_big))

    with pytest.raises(DatabaseFault):
        site.rt.calls.retrying(site.api().new_chat(), write)


@pytest.fixture
def pgbouncer(postgres, tmp_path):
    program, port = (
        need("/usr/sbin/pgbouncer", "pgbouncer", how="apt-get install pgbouncer"),
        free_port(),
    )
    (config := tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=envoy\n[pgbouncer]\n"
        f"listen_addr=127.0.0.1\nlisten_port={port}\nunix_socket_dir=\nauth_type=any\n"
        "pool_mode=transaction\ndefault_pool_size=3\n"
    )
    as_user = ["-u", "nobody"] * (os.geteuid() == 0)
    with subprocess.Popen(
        [program, *as_user, config], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert any("listening on" in line for line in process.stderr)
            threading.Thread(target=process.stderr.read, daemon=True).start()
            yield port
        finally:
            process.kill()


def test_chats_run_through_pgbouncer(pgbouncer, site_at, desk, provider):
    provider.respond = lambda asked: (
        Reply("Done.") if asked.results else asks_for(("lookup", {"order": 1}))
    )
    api = site_at(pgbouncer, desk.lookup()).api()
    with ThreadPoolExecutor(6) as pool:
        chats = list(pool.map(lambda _: api.ask(), range(18)))
    assert {chat["messages"][-1]["text"] for chat in chats} == {"Done."}


@pytest.mark.parametrize("through", ["envoy", "host"])
def test_database_that_accepts_and_says_nothing_is_given_up_on(monkeypatch, through):
    monkeypatch.setattr("envoy_flask.db.postgres.LOGIN_SECONDS", 2)
    failures = []

    def connect(engine):
        try:
            engine.connect()
        except OUTAGES as error:
            failures.append(error)

    with socket.create_server(("127.0.0.1", 0)) as mute:
        host = create_engine(f"postgresql+psycopg://x@127.0.0.1:{mute.getsockname()[1]}/x")
        engine = {"envoy": Store(host).engine, "host": host}[through]
        threading.Thread(target=connect, args=(engine,), daemon=True).start()
        assert "timeout" in str(until(lambda: failures)[0])


def test_hosts_own_connect_timeout_stands(postgres):
    url = make_url(postgres.create_database()).update_query_dict({"connect_timeout": "40"})
    store = Store(create_engine(url))
    with store.engine.connect() as connection:
        assert "connect_timeout=40" in connection.connection.dbapi_connection.info.dsn
    store.engine.dispose()

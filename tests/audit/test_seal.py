import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import create_engine, text

from envoy_flask.audit import retention, sealing
from envoy_flask.audit.forgetting import forget
from envoy_flask.audit.seal_check import last_check, verify
from envoy_flask.cli import commands
from envoy_flask.db import schema
from envoy_flask.db.seal import chain, entries
from envoy_flask.db.store import Store
from envoy_flask.db.tables.preference import Preferences
from envoy_flask.db.tables.seal import Link
from envoy_flask.db.tables.usage import DailyUsage
from envoy_flask.db.tables.webhook import Delivery, Webhook
from envoy_flask.errors import SetupError
from envoy_flask.operations import keys
from envoy_flask.operations.seal_checks import check_seal
from tests.support.accounting import add, ask_to_pay, entry, pay_back, rows_of, spend
from tests.support.waiting import until

both = pytest.mark.both_databases
COLUMNS = "at, owner, chat_id, call_id, user_id, user_name, tool, arguments, event, status, final"
COPY = f"INSERT INTO envoy_ledger (id, proof, {COLUMNS}) SELECT {{}}, {COLUMNS} FROM envoy_ledger"


def by_hand(store, *statements):
    with store.write() as session:
        for statement in statements:
            session.execute(text(statement))


def run(site, *arguments):
    return site.app.test_cli_runner().invoke(commands, ["ledger", *arguments])


@pytest.fixture
def store(site):
    add(site.rt.store, *(entry(days_ago=40, arguments={"amount": 1000}) for _ in range(3)))
    assert not verify(site.rt.store).faults
    return site.rt.store


@both
def test_real_call_is_sealed_by_itself_and_a_change_shows_everywhere(make_site, provider):
    site = make_site(pay_back)
    _, call_id = ask_to_pay(site, provider, note="naïve text")
    site.api("admin").post(f"/api/calls/{call_id}/decision", json={"approve": False})
    until(lambda: any(link.kind == "sealed" for link in rows_of(site.rt.store, Link)))
    assert run(site, "verify", "--head", run(site, "head").output).exit_code == 0
    assert "matched its seal" in site.api("admin").get("/ledger").text
    by_hand(site.rt.store, "UPDATE envoy_ledger SET role = 'lead' WHERE id = 1")
    result = run(site, "verify")
    assert (result.exit_code, "Entry 1 was changed" in result.output) == (1, True)
    assert "did not match its seal" in site.api("admin").get("/ledger").text
    assert [finding.level for finding in check_seal(site.rt)] == ["FAIL"]
    assert "not a head" in run(site, "verify", "--head", "12").output
    assert run(site, "restart", "--yes").exit_code == run(site, "verify").exit_code == 0


@both
@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("UPDATE envoy_ledger SET arguments = '{}' WHERE id = 2", "Entry 2 was changed"),
        ("UPDATE envoy_ledger SET request = 'no JSON' WHERE id = 2", "Entry 2 was changed"),
        ("DELETE FROM envoy_ledger WHERE id = 3", "Entry 3 was deleted"),
        ("UPDATE envoy_ledger SET id = 9 WHERE id = 1", "Entry 1 was deleted"),
        (COPY.format("9, NULL") + " WHERE id = 1", "Entry 9 was added"),
        (COPY.format("9, proof") + " WHERE id = 1", "one is a copy"),
        (COPY.format("0, proof") + " WHERE id = 1", "Entry 0 was added"),
        ("DELETE FROM envoy_seal_link WHERE entry_id = 2", "seal was altered"),
        ("DELETE FROM envoy_seal_note", "end of the ledger's seal"),
        ("UPDATE envoy_ledger SET proof = NULL WHERE id = 2", "Entry 2 was changed"),
        ("UPDATE envoy_seal_link SET salt = NULL WHERE entry_id = 2", "Entry 2 was changed"),
    ],
)
def test_work_by_hand_shows(store, statement, fault):
    by_hand(store, statement)
    assert fault in verify(store).first_fault


@both
@pytest.mark.parametrize("how", ["forget", "retention"])
@pytest.mark.parametrize("is_tampered", [False, True])
def test_erasure_is_recorded_and_covers_nothing_up(site, store, how, is_tampered):
    head = run(site, "head").output
    add(store, entry(days_ago=40), Preferences(owner="north", ledger_retention_days=30))
    if is_tampered:
        by_hand(store, "UPDATE envoy_ledger SET tool = 'other' WHERE id = 2")
    forget(site.rt.chats, "agent") if how == "forget" else retention.apply(site.rt.chats)
    check = verify(store, head)
    assert check.links["forgotten" if how == "forget" else "removed"] == 4
    assert check.faults == is_tampered
    assert not any(link.salt for link in rows_of(store, Link) if link.kind != "forgotten")


@both
def test_only_a_kept_head_shows_a_return_to_an_earlier_state(site, store):
    by_hand(store, "CREATE TABLE earlier AS SELECT * FROM envoy_seal_note")
    add(store, entry())
    head = run(site, "head").output
    by_hand(
        store,
        *(
            "DELETE FROM envoy_ledger WHERE id = 4",
            "DELETE FROM envoy_seal_link WHERE entry_id = 4",
        ),
        *("DELETE FROM envoy_seal_note", "INSERT INTO envoy_seal_note SELECT * FROM earlier"),
    )
    assert not verify(store).faults
    assert "cut off" in verify(store, head).first_fault


@both
def test_seal_outlives_the_old_key(site, store):
    head, old = run(site, "head").output, site.rt.secret_keys
    add(store, entry())
    store.secret_keys = lambda: ["new"]
    assert "another secret key" in verify(store).first_fault
    store.secret_keys = lambda: ["new", *old]
    keys.reseal(site.rt)
    store.secret_keys = lambda: ["new"]
    check = verify(store, head)
    assert (check.faults, check.links["rekeyed"], check.links["sealed"]) == (0, 1, 1)


def test_forget_under_a_changed_key_does_the_rest_and_names_the_fix(site, store):
    old = site.rt.secret_keys
    spend(store, 100, 0)
    store.secret_keys = lambda: ["new"]
    with pytest.raises(SetupError, match=r"still names them.*ENVOY_OLD_SECRET_KEYS.*forget them"):
        forget(site.rt.chats, "agent")
    assert [day.forgotten for day in rows_of(store, DailyUsage)] == [True]
    store.secret_keys = lambda: ["new", *old]
    assert forget(site.rt.chats, "agent").ledger_entries == 3
    assert not verify(store).faults


def test_text_that_cannot_be_read_is_recorded_as_a_failed_check(store):
    by_hand(store, "UPDATE envoy_ledger SET reason = CAST(x'ff' AS TEXT) WHERE id = 2")
    assert verify(store).faults
    with store.read() as session:
        assert last_check(session).faults


def test_restart_takes_a_copy_on_trust_but_not_the_next_one(site, store):
    by_hand(store, COPY.format("9, proof") + " WHERE id = 1")
    assert run(site, "restart", "--yes").exit_code == run(site, "verify").exit_code == 0
    by_hand(store, COPY.format("10, proof") + " WHERE id = 1")
    assert "one is a copy" in verify(store).first_fault


@both
def test_several_sealers_and_an_entry_that_commits_out_of_order(site, make_site, monkeypatch):
    monkeypatch.setattr(chain, "BATCH", 7)
    sealers = [sealing.Sealer(each.rt.store) for each in (site, make_site(), make_site())]
    for ids in (range(2, 60), [1]):
        add(site.rt.store, *(entry(id=number) for number in ids))
        with ThreadPoolExecutor() as pool:
            list(pool.map(sealing.Sealer.seal, sealers))
    assert len(rows_of(site.rt.store, Link)) == 60
    assert not verify(site.rt.store).faults


def test_head_goes_to_webhooks_once_a_day(site, store, monkeypatch):
    monkeypatch.setattr(sealing, "_FIRST_CHECK_AFTER", timedelta(0))
    add(store, Webhook(url="http://127.0.0.1/", topic="approvals", sealed_secret=""))
    for _ in range(2):
        sealing.Sealer(store).check_daily()
    (delivery,) = rows_of(store, Delivery)
    assert delivery.payload["data"]["head"] == run(site, "head").output.strip()
    assert forget(site.rt.chats, "agent").ledger_entries == 3


def test_new_column_changes_no_digest_until_it_is_set():
    digest = entries.digest_of({"id": 1}, "salt")
    assert entries.digest_of({"id": 1, "later": None, "voids": False}, "salt") == digest
    assert entries.digest_of({"id": 1, "later": ""}, "salt") != digest


@both
def test_upgrade_seals_what_is_there_once_and_ids_are_not_used_again(database, request, tmp_path):
    url = f"sqlite:///{tmp_path}/old.db"
    if database == "postgresql":
        url = request.getfixturevalue("postgres").create_database()
    store, config = Store(create_engine(url)), Config()
    store.secret_keys = lambda: ["key"]
    config.set_main_option("script_location", str(schema.MIGRATIONS))
    with store.write() as session:
        config.attributes["connection"] = session.connection()
        command.upgrade(config, "0008")
    values = "'2020-01-01', 'o', 'c', 'c', 'u', 'u', 't', '{}', 'settled', 'ok', true"
    insert = f"INSERT INTO envoy_ledger ({COLUMNS}) VALUES ({values})"
    by_hand(store, insert)
    before = indexes_in(tmp_path / "old.db")
    schema.upgrade(store)
    check = verify(store)
    assert (check.faults, check.links) == (0, {"begun": 1, "sealed": 1})
    by_hand(store, "DELETE FROM envoy_ledger", insert, "DELETE FROM envoy_seal_link")
    by_hand(store, "DELETE FROM envoy_seal_note")
    schema.upgrade(store)
    assert "Entry 2 was added" in verify(store).first_fault
    assert before <= indexes_in(tmp_path / "old.db")
    if database == "sqlite":
        with store.read() as session:
            counted = text("SELECT name FROM sqlite_master WHERE sql LIKE '%AUTOINCREMENT%'")
            assert {"envoy_ledger", "envoy_message"} <= {*session.scalars(counted)}
    store.engine.dispose()


def indexes_in(path):
    query = "SELECT sql FROM sqlite_master WHERE type = 'index' AND tbl_name IN (?, ?)"
    with closing(sqlite3.connect(path)) as connection:
        return {*connection.execute(query, ("envoy_ledger", "envoy_message"))}

import sqlite3
import threading
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from sqlalchemy import select, update

from envoy_flask import tool
from envoy_flask.app import create_app
from envoy_flask.audit import retention
from envoy_flask.audit.copies import REMOVED
from envoy_flask.audit.forgetting import FORGOTTEN, forget
from envoy_flask.audit.seal_check import verify
from envoy_flask.chats import sending
from envoy_flask.chats.commands import rename
from envoy_flask.cli import commands
from envoy_flask.db import schema
from envoy_flask.db import store as store_module
from envoy_flask.db.tables.base import Base, utc_now
from envoy_flask.db.tables.chat import Chat
from envoy_flask.db.tables.usage import DailyUsage, spender_of
from envoy_flask.errors import Conflict
from envoy_flask.providers.messages import Blob
from envoy_flask.standalone import accounts
from tests.support.accounting import add, ask_to_pay, entry, pay_back, rows_of, spend
from tests.support.host import User, calls_of
from tests.support.provider_server import Reply
from tests.support.servers import PASSWORD

# It begins the id, the name and every word of the person to be forgotten.
MARK = "leaver"
LEAVER = f"{MARK}-id"


@tool
def crash() -> None:
    """Fail after perhaps acting."""
    raise RuntimeError


def tables_holding(store, text):
    with store.read() as session:
        return {
            table.name
            for table in Base.metadata.sorted_tables
            if any(text in repr(value) for row in session.execute(select(table)) for value in row)
        }


def leave_traces_everywhere(site, provider):
    leaver, agent = site.api(LEAVER), site.api("agent")
    leaver.put("/api/prompts/house-style", json={"body": "Be brief."})
    leaver.put(f"/api/budgets/users/{LEAVER}", json={"daily_tokens": 10**6})

    own, _ = ask_to_pay(site, provider, LEAVER, note=f"{MARK} arguments")
    chat_id = leaver.new_chat(title=f"{MARK} title", instructions=f"{MARK} instructions")
    file = Blob(f"{MARK}.txt", "text/plain", f"{MARK} file".encode())
    with site.app.app_context():
        sending.send(site.rt.chats, site.person(LEAVER), chat_id, f"{MARK} message", [file])
    leaver.wait(chat_id)

    for decision, more in [("decline", {}), ("approve", {"arguments": {"amount": 600}})]:
        chat_id, call_id = ask_to_pay(site, provider)
        assert leaver.decide(call_id, decision, reason=f"{MARK} reason", **more).status_code == 200
        agent.wait(chat_id, "idle")

    provider.script(Reply(calls=[("crash", {})]))
    [unknown] = calls_of(agent.ask())
    finding = {"happened": True, "note": f"{MARK} note"}
    assert leaver.post(f"/api/calls/{unknown['id']}/resolution", json=finding).status_code == 200
    return own


def test_no_table_holds_a_forgotten_persons_id_name_or_words(make_site, provider, receiver):
    site = make_site(pay_back, crash)
    site.users[LEAVER] = User(LEAVER, "north", {"admin", "finance"})
    site.users[LEAVER].name = f"{MARK} name"
    receiver.status = 503
    receiver.subscribe(site, topic="calls")
    own_chat = leave_traces_everywhere(site, provider)
    places = "attachment budget call change chat decision delivery ledger member message"
    places += " file_content prompt_version token usage waiting"
    assert tables_holding(site.rt.store, MARK) == {f"envoy_{name}" for name in places.split()}

    site.envoy.forget(site.users[LEAVER])

    assert tables_holding(site.rt.store, MARK) == set()
    assert not verify(site.rt.store).faults
    assert [chat.user_id for chat in rows_of(site.rt.store, Chat)] == ["agent"] * 3
    entries = site.api("admin").get("/api/ledger").json["entries"]
    own = [(e["user"], e["status"], e["arguments"]) for e in entries if e["chat"] == own_chat]
    assert own == [(FORGOTTEN, "pending", {}), (FORGOTTEN, "declined", {})]
    by_event = {e["event"]: e for e in entries}
    approved = by_event["approved"]
    assert (approved["actor"], approved["arguments"]["amount"]) == (FORGOTTEN, 600)
    assert by_event["resolved"]["reason"] == "It took effect."


def test_usage_loses_its_last_tie_to_the_person_when_the_month_is_over(site):
    store = site.rt.store
    spend(store, 100, 0)
    forget(site.rt.chats, "agent")
    assert tables_holding(store, spender_of("agent")) == {"envoy_usage"}
    with store.write() as session:
        session.execute(update(DailyUsage).values(day=utc_now().date() - timedelta(days=31)))
    retention.tidy(store)
    assert tables_holding(store, spender_of("agent")) == set()
    assert [day.input_tokens for day in rows_of(store, DailyUsage)] == [100]


def test_forgetting_waits_for_a_running_call_to_get_its_outcome(make_site, provider):
    entered, finish = threading.Event(), threading.Event()

    @tool
    def slow() -> bool:
        """Take a while."""
        entered.set()
        return finish.wait(30)

    site = make_site(slow)
    provider.script(Reply(calls=[("slow", {})]))
    agent = site.signed_in()
    chat_id = agent.new_chat()
    agent.send(chat_id)
    assert entered.wait(30)
    with pytest.raises(Conflict, match="still running"):
        forget(site.rt.chats, "agent")
    finish.set()
    agent.wait(chat_id, "idle")
    assert forget(site.rt.chats, "agent").chats == 1
    last = site.api("admin").get("/api/ledger").json["entries"][-1]
    assert (last["status"], last["user"]) == ("ok", FORGOTTEN)


def test_command_asks_first_and_forgets_a_user_who_no_longer_exists(site):
    add(site.rt.store, entry(user_id=LEAVER))
    runner = site.app.test_cli_runner()
    assert runner.invoke(commands, ["forget", LEAVER], input="n\n").exit_code == 1
    assert tables_holding(site.rt.store, MARK)
    assert "anonymised: 1." in runner.invoke(commands, ["forget", LEAVER, "--yes"]).output
    assert not tables_holding(site.rt.store, MARK)
    assert "is the user's id" in runner.invoke(commands, ["forget", LEAVER, "--yes"]).output


def test_standalone_command_deletes_the_account_too_but_never_the_last_admin(tmp_path):
    app = create_app({"ENVOY_DATA_DIR": tmp_path, "ENVOY_PLUGINS": ["basics"]})
    store = app.extensions["envoy"].store
    schema.upgrade(store)
    accounts.add(store, "admin", PASSWORD, "admin")
    accounts.add(store, "Leaver", PASSWORD, "support")
    add(store, entry(user_id="leaver"), entry(user_id="admin"))

    def run(name):
        return app.test_cli_runner().invoke(commands, ["forget", name, "--delete-account", "--yes"])

    assert "anonymised: 1." in run("Leaver").output
    assert not tables_holding(store, MARK)
    assert "only admin" in run("admin").output
    assert tables_holding(store, "admin") == {"envoy_account", "envoy_change", "envoy_ledger"}


def copied(site, chat_id, holder, reader):
    site.api(reader).get("/api/chats")
    site.api(holder).put(f"/api/chats/{chat_id}/readers/user:{reader}")
    return site.api(reader).post(f"/api/shared/{chat_id}/copy").json["id"]


def test_copies_lose_a_forgotten_persons_words_and_keep_the_colleagues(make_site, provider):
    @tool
    def lose(note: str) -> None:
        """Fail after perhaps acting."""
        raise RuntimeError

    site = make_site(pay_back, lose)
    site.users[LEAVER] = User(LEAVER, "north", {"finance"})
    leaver, agent = site.api(LEAVER), site.api("agent")
    original = leaver.new_chat(title=f"{MARK} title", instructions=f"{MARK} instructions")
    provider.script(Reply(calls=[("lose", {"note": MARK})]), Reply(f"{MARK} reply"))
    file = Blob(f"{MARK}.txt", "text/plain", f"{MARK} file".encode())
    with site.app.app_context():
        sending.send(site.rt.chats, site.person(LEAVER), original, f"{MARK} message", [file])
    leaver.decide(calls_of(leaver.wait(original, "waiting"))[0]["id"])
    leaver.wait(original, "idle")
    copy = copied(site, original, LEAVER, "agent")
    provider.script(Reply("My answer"))
    agent.post(f"/api/chats/{copy}/messages", json={"text": "My question"})
    agent.wait(copy, "idle")
    second_hand = copied(site, copy, "agent", "colleague")
    rename(site.rt.chats, site.person("agent"), copy, "My title")
    [unknown] = calls_of(agent.chat(copy))
    finding = {"happened": True, "note": "Seen in the bank"}
    assert agent.post(f"/api/calls/{unknown['id']}/resolution", json=finding).status_code == 200
    assert leaver.delete(f"/api/chats/{original}").status_code == 200
    declined, call_id = ask_to_pay(site, provider)
    leaver.decide(call_id, "decline", reason=f"{MARK} reason")
    agent.wait(declined, "idle")
    copied(site, declined, "agent", "colleague")

    site.envoy.forget(LEAVER)

    assert tables_holding(site.rt.store, MARK) == set()
    for chat in (agent.chat(copy), site.api("colleague").chat(second_hand)):
        assert [each["text"] for each in chat["messages"]] == [REMOVED, "My question", "My answer"]
    assert agent.chat(copy)["title"] == "My title"
    provider.script(Reply("Still here"))
    agent.post(f"/api/chats/{copy}/messages", json={"text": "And now?"})
    assert agent.wait(copy, "idle")["messages"][-1]["text"] == "Still here"


@pytest.mark.sqlite_only
def test_sqlites_files_lose_the_words_too_or_forgetting_says_why_not(site, monkeypatch):
    monkeypatch.setattr(store_module, "_CHECKPOINT_TRIES", 1)
    path = Path(site.rt.store.engine.url.database)

    def is_on_disk():
        return any(MARK.encode() in each.read_bytes() for each in path.parent.glob(f"{path.name}*"))

    site.api().ask(f"{MARK} message " * 2000)
    with closing(sqlite3.connect(path)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM envoy_chat").fetchall()
        with pytest.raises(Conflict, match="SQLite's log"):
            site.envoy.forget("agent")
    assert is_on_disk()
    site.envoy.forget("agent")
    assert not is_on_disk()

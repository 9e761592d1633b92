"""No page and no step asks the database more often because there is more in it."""

import threading

import pytest
from sqlalchemy import event

from envoy_flask import tool
from envoy_flask.blueprints.mcp import server
from tests.support.agents import agent_of, request_of
from tests.support.desk import Desk, asks_for, refund_of
from tests.support.host import calls_of
from tests.support.provider_server import Reply
from tests.support.waiting import until

PAGES = [
    "/",
    "/sidebar",
    "/chats",
    "/chats?q=Go",
    "/chats/{chat}",
    "/chats/{chat}/export.md",
    "/chats/{chat}/briefing",
    "/approvals",
    "/ledger",
    "/ledger.csv",
    "/overview",
    "/toolsets/test",
    "/api/chats",
    "/api/chats/{chat}",
    "/api/approvals",
    "/api/ledger",
]


@pytest.fixture
def site(make_site):
    desk = Desk()
    return make_site(desk.lookup(), desk.refund())


def queries_of(site, action):
    return len(statements_of(site, action))


def statements_of(site, action):
    """Those of this thread and of jobs. Background threads ask by the clock."""
    statements, me = [], threading.current_thread()

    def note(_connection, _cursor, statement, *_):
        if threading.current_thread().name in (me.name, "envoy-step", "envoy-call"):
            statements.append(statement)

    event.listen(site.rt.store.engine, "before_cursor_execute", note)
    action()
    until(lambda: not site.rt.runner._active)
    event.remove(site.rt.store.engine, "before_cursor_execute", note)
    return statements


def add_more_of_everything(admin, provider, chat_id):
    """A turn with calls and a decision in this chat, and another chat that waits."""
    provider.script(asks_for(("lookup", {"order": 1}), refund_of(5)), Reply("Done."))
    admin.send(chat_id)
    admin.decide(calls_of(admin.wait(chat_id, "waiting"))[-1]["id"])
    admin.wait(chat_id, "idle")
    provider.script(asks_for(refund_of(7)))
    admin.ask()


def test_pages_make_as_many_queries_for_much_as_for_little(site, provider):
    def load(page):
        answer = admin.get(page.format(chat=chat_id))
        assert (answer.status_code, bool(answer.data)) == (200, True), page

    def counts():
        until(lambda: not site.rt.runner._active)
        return {page: queries_of(site, lambda page=page: load(page)) for page in PAGES}

    admin = site.api("admin")
    chat_id = admin.new_chat()
    add_more_of_everything(admin, provider, chat_id)
    for_little = counts()
    for _ in range(3):
        add_more_of_everything(admin, provider, chat_id)
    assert counts() == for_little


def test_a_turn_makes_as_many_queries_however_long_the_chat_and_the_reply(site, provider):
    def count(tokens):
        until(lambda: not site.rt.runner._active)
        provider.script(Reply(["word "] * tokens))
        return queries_of(site, lambda: admin.send(chat_id))

    admin = site.api("admin")
    chat_id = admin.new_chat()
    add_more_of_everything(admin, provider, chat_id)
    for_little = count(tokens=1)
    for _ in range(2):
        add_more_of_everything(admin, provider, chat_id)
    # One statement is spared whenever the draft happened to be saved just before the end.
    assert abs(count(tokens=2000) - for_little) <= 1
    assert for_little <= 32


@pytest.mark.sqlite_only
def test_a_plain_turn_is_two_transactions(site):
    admin = site.api("admin")
    chat_id = admin.new_chat()
    assert statements_of(site, lambda: admin.send(chat_id)).count("BEGIN IMMEDIATE") == 2


@pytest.mark.sqlite_only
def test_an_allowed_write_is_two_transactions_and_few_statements(make_site):
    @tool(consent="never")
    def note(text: str) -> str:
        """Keep a note."""
        return text

    def call():
        made.append(site.envoy.call("agent", "note", {"text": "Hi"}, toolset="test"))

    site, made = make_site(note), []
    statements_of(site, call)
    statements = statements_of(site, call)
    assert made[-1].status == "ok"
    assert statements.count("BEGIN IMMEDIATE") == 2
    assert len([each for each in statements if not each.startswith("BEGIN")]) == 10


@pytest.mark.sqlite_only
def test_a_read_over_mcp_is_two_transactions_and_few_statements(make_site, monkeypatch):
    def call():
        body = request_of("lookup", {"order": 1})
        assert agent.post("/mcp/test", json=body).json["result"]["isError"] is False

    monkeypatch.setattr(server, "_QUICK_SECONDS", 60)
    agent = agent_of(site := make_site(Desk().lookup(), config={"ENVOY_AGENT_WAIT_SECONDS": 60}))
    statements_of(site, call)
    statements = statements_of(site, call)
    assert statements.count("BEGIN IMMEDIATE") == 2
    assert len([each for each in statements if not each.startswith("BEGIN")]) == 15

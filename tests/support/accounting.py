"""Rows and tools for the tests of usage, the ledger and what is forgotten."""

from contextlib import contextmanager
from datetime import timedelta

from sqlalchemy import event, select

from envoy_flask import Ask, Secret, tool
from envoy_flask.db.tables.base import new_id, utc_now
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.providers import Usage
from envoy_flask.usage import charging
from tests.support.host import calls_of
from tests.support.provider_server import Reply

PRICED = "anthropic:claude-sonnet-4-5"
"""The library lists it at $3 for input, $15 for output, $0.30 and $3.75 for the cache."""
UNPRICED = "anthropic:claude-of-no-list"


@tool(access="read")
def look_up(what: str = "") -> str:
    """Look something up."""
    return "found"


@tool(consent=lambda ctx, args: Ask("Money leaves", approver="finance"))
def pay_back(amount: int, note: str = "", card: Secret[str] = "") -> dict:
    """Pay money back."""
    return {"paid": amount}


def ask_to_pay(site, provider, user="agent", **arguments):
    """The chat's id, and that of its call, which waits for finance."""
    provider.script(Reply(calls=[("pay_back", {"amount": 900} | arguments)]))
    chat = site.api(user).ask()
    assert chat["state"] == "waiting"
    return chat["id"], calls_of(chat)[0]["id"]


def stored_chat(session, user="agent", owner="north", model=PRICED, **columns):
    name = user or "Visitor"
    chat = Chat(owner=owner, user_id=user, user_name=name, origin="api", model=model, **columns)
    session.add(chat)
    session.flush()
    return chat


def spend(store, *tokens, free=False, estimated=False, **chat_columns):
    """Charge a step of a new chat, and return its message."""
    with store.write() as session:
        chat = stored_chat(session, **chat_columns)
        message = Message(chat_id=chat.id, turn=1, role="assistant")
        charging.record(session, chat, message, Usage(*tokens), estimated=estimated, free=free)
    return message


def entry(days_ago=0, **columns):
    """The last entry of a call of its own, unless told otherwise."""
    usual = {
        "at": utc_now() - timedelta(days=days_ago, seconds=1),
        "owner": "north",
        "chat_id": new_id(),
        "call_id": new_id(),
        "user_id": "agent",
        "user_name": columns.get("user_id", "agent"),
        "tool": "look_up",
        "arguments": {},
        "event": "settled",
        "status": "ok",
        "final": True,
    }
    return LedgerEntry(**usual | columns)


def add(store, *rows):
    with store.write() as session:
        session.add_all(rows)


def rows_of(store, table):
    with store.read() as session:
        return session.scalars(select(table)).all()


@contextmanager
def selects_on(session):
    """The SELECT statements that a session sends, with their parameters."""
    sent = []

    def note(connection, cursor, statement, parameters, *_):
        if statement.startswith(("SELECT", "WITH")):
            sent.append((statement, parameters))

    event.listen(session.connection(), "before_cursor_execute", note)
    yield sent
    event.remove(session.connection(), "before_cursor_execute", note)

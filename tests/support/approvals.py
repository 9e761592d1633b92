"""Calls that wait, a tool with every kind of argument, and a form as a browser would send it."""

import threading
from contextlib import contextmanager
from decimal import Decimal
from html.parser import HTMLParser
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import event

from envoy_flask import Ask, Secret, tool
from tests.support.host import calls_of
from tests.support.provider_server import Reply


class Address(BaseModel):
    street: str
    floor: int | None = None


AWKWARD = {
    "amount": "90.10",
    "account": 2**70 + 1,
    "rate": 0.1 + 0.2,
    "memo": None,
    "empty": "",
    "urgent": False,
    "speed": "slow",
    "letter": "\nDear customer,\n  thanks \n",
    "windows": "one\r\ntwo\r\n",
    "mixed": "one\r\ntwo\nthree\r",
    "payee": "a\u200bb\u202ec",
    "address": {"street": " 1 <b>Main</b> &amp; St ", "floor": None},
    "lines": [{"n": 1.0}, True, None, 10**30],
    "pin": "secret-4471",
}


def transfer_tool(runs):
    @tool(consent=lambda ctx, args: args["amount"] <= 500 or Ask("Large", approver="finance"))
    def transfer(
        *,
        amount: Decimal,
        account: int,
        rate: float,
        memo: str | None,
        empty: str | None,
        urgent: bool,
        speed: Literal["slow", "fast"],
        letter: str,
        windows: str,
        mixed: str,
        payee: str,
        address: Address,
        lines: list[Any],
        pin: Secret[str],
    ) -> str:
        """Send money."""
        given = {name: value for name, value in locals().items() if name in AWKWARD}
        runs.append(given | {"amount": str(amount), "address": address.model_dump()})
        return "sent"

    return transfer


def waiting(site, provider, *calls, text="Go on."):
    """The id of a new chat of the agent's whose first step waits, then its calls."""
    provider.script(Reply(calls=list(calls)))
    chat = site.api().ask(text)
    assert chat["state"] == "waiting", chat
    return chat["id"], *calls_of(chat)


class _Controls(HTMLParser):
    def __init__(self):
        super().__init__()
        self.sent, self.invalid, self._open = {}, set(), None

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        name = attrs.get("name")
        if "aria-invalid" in attrs:
            self.invalid.add(name)
        if tag == "input" and (attrs["type"] != "checkbox" or "checked" in attrs):
            self.sent[name] = attrs.get("value") or ""
        elif tag in ("textarea", "select"):
            self._open, self.sent[name] = (tag, name), ""
        elif tag == "option" and "selected" in attrs:
            self.sent[self._open[1]] = attrs["value"] or ""

    def handle_data(self, data):
        if self._open and self._open[0] == "textarea":
            self.sent[self._open[1]] += data.removeprefix("\n").replace("\n", "\r\n")

    def handle_endtag(self, tag):
        if tag in ("textarea", "select"):
            self._open = None


def controls(html):
    """`.sent` is what the page's controls would send, and `.invalid` names the marked ones."""
    found = _Controls()
    found.feed(html)
    return found


@contextmanager
def counting_queries(site):
    queries, mine = [], threading.current_thread()

    def note(connection, cursor, statement, *_):
        if threading.current_thread() is mine:
            queries.append(statement)

    event.listen(site.rt.store.engine, "before_cursor_execute", note)
    yield queries
    event.remove(site.rt.store.engine, "before_cursor_execute", note)


def queries_for(site, client, path):
    client.get(path)
    with counting_queries(site) as queries:
        assert client.get(path).status_code == 200
    return len(queries)

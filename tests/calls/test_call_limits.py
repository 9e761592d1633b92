import json

import pytest
from sqlalchemy import select

from envoy_flask import tool
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.usage.rate_limits import MinuteCounter
from tests.support.shop import at_rest, make_call

LONG = "x" * 500_000


@tool(access="read")
def measure(text: str) -> int:
    """Count characters."""
    return len(text)


@tool(consent="always")
def post(text: str) -> None:
    """Publish."""


def stored(site, table):
    with site.app.extensions["envoy"].store.read() as session:
        return repr(session.execute(select(table.__table__)).all())


@pytest.mark.parametrize(
    ("name", "arguments", "kind"),
    [
        ("nothing", {"text": LONG * 4}, "unknown_tool"),
        ("nothing", dict.fromkeys(map(str, range(5000)), 1), "unknown_tool"),
        ("measure", {"text": LONG * 4}, "invalid"),
        ("measure", {"text": [LONG]}, "invalid"),
        ("measure", {LONG: 1}, "invalid"),
    ],
)
def test_call_that_cannot_run_stores_little(make_site, name, arguments, kind):
    site = make_site(measure)
    call = make_call(site.api(), (name, arguments))
    assert call["result"]["type"] == kind
    assert "left out" in json.dumps(call["arguments"])
    assert len(stored(site, Call) + stored(site, LedgerEntry)) < 30_000


def test_refused_call_keeps_its_short_arguments(make_site):
    call = make_call(make_site(measure).api(), ("nothing", {"text": LONG, "order": 7}))
    assert call["arguments"] == {"text": "[500,002 characters left out]", "order": 7}


def test_arguments_are_limited_in_characters_and_so_are_edits(make_site):
    site = make_site(measure, post, config={"ENVOY_MAX_ARGUMENT_CHARS": 112})
    api = site.api()
    assert at_rest(api, make_call(api, ("measure", {"text": "é" * 100})))["result"] == 100
    assert stored(site, Call).count("é" * 100) == 1
    assert "ENVOY_MAX_ARGUMENT_CHARS" in str(make_call(api, ("measure", {"text": "é" * 101})))
    waiting = make_call(api, ("post", {"text": "short"}))
    edit = api.decide(waiting["id"], arguments={"text": "x" * 101})
    assert (edit.status_code, "ENVOY_MAX_ARGUMENT_CHARS" in edit.text) == (422, True)


def test_caller_past_the_rate_is_refused_but_not_its_retry_or_another_caller(make_site):
    site = make_site(measure, config={"ENVOY_MAX_CALLS_PER_MINUTE": 1})
    site.app.extensions["envoy"].calls.direct_calls._clock = lambda: 0
    api, key, asked = site.api(), {"Idempotency-Key": "one"}, ("measure", {"text": "ab"})
    first = make_call(api, asked, headers=key)
    body = {"toolset": "test", "tool": "measure", "conversation": "new"}
    refused = api.post("/api/calls", json=body)
    assert (refused.status_code, "ENVOY_MAX_CALLS_PER_MINUTE" in refused.text) == (429, True)
    assert refused.headers["Retry-After"] == "60"
    assert make_call(api, asked, headers=key)["id"] == first["id"]
    other = site.api("colleague")
    assert at_rest(other, make_call(other, asked))["result"] == 2


def test_count_starts_again_after_a_minute():
    counter = MinuteCounter(iter([0, 1, 20, 60]).__next__)
    assert [counter.seconds_to_wait(2, "me") for _ in range(4)] == [0, 0, 40, 0]

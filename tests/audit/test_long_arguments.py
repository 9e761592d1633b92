"""Long arguments are stored once in a call and once in the ledger, and read as if in each entry."""

import json

import pytest
from sqlalchemy import delete, select

from envoy_flask import Secret, Uncertain, tool
from envoy_flask.audit.forgetting import forget
from envoy_flask.audit.seal_check import verify
from envoy_flask.db.tables.base import Base
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.tools.masking import MASK
from tests.support.desk import asks_for
from tests.support.host import calls_of
from tests.support.shop import at_rest, make_call

FIRST, SECOND = "first " * 1000, "second " * 1000
POST = "post", {"body": FIRST, "pin": "hush-4471"}


@pytest.fixture
def site(make_site, desk):
    @tool(consent="always")
    def post(body: str, pin: Secret[str], is_lost: bool = False) -> None:
        """Post."""
        desk.runs.append((body, pin))
        if is_lost:
            raise Uncertain

    return make_site(post)


def copies_of(site, text):
    with site.rt.store.read() as session:
        tables = Base.metadata.sorted_tables
        counts = {
            each.name: repr(list(map(tuple, session.execute(select(each))))).count(text)
            for each in tables
        }
    return {name: count for name, count in counts.items() if count}


def bodies(site):
    entries = site.api("admin").get("/api/ledger").json["entries"]
    return [(entry["event"], entry["arguments"].get("body")) for entry in entries]


def test_approved_call_keeps_them_twice_and_every_entry_shows_them(site, desk):
    call = make_call(api := site.api(), POST)
    api.decide(call["id"])
    assert at_rest(api, call)["status"] == "ok"
    admin = site.signed_in("admin")
    site.api("admin").post(f"/api/ledger/calls/{call['id']}/notes", json={"note": "Seen."})

    assert desk.runs == [(FIRST, "hush-4471")]
    assert copies_of(site, FIRST) == {"envoy_call": 1, "envoy_ledger": 1}
    events = ["requested", "approved", "started", "settled", "noted"]
    assert sorted(bodies(site)) == sorted((event, FIRST) for event in events)
    record = json.loads(admin.get("/ledger/calls.jsonl").text)
    assert record["arguments"] == {"body": FIRST, "pin": MASK, "is_lost": False}
    forget(site.rt.chats, "agent")
    assert copies_of(site, FIRST) == {}
    assert verify(site.rt.store).faults == 0


def test_edit_is_kept_beside_what_it_replaced(site, desk, provider):
    provider.script(asks_for(POST))
    chat = (api := site.api()).ask()
    api.decide(calls_of(chat)[0]["id"], arguments={"body": SECOND, "pin": MASK})
    api.wait(chat["id"], "idle")
    assert desk.runs == [(SECOND, "hush-4471")]
    assert dict(bodies(site)) == {"requested": FIRST} | dict.fromkeys(
        ("edited", "approved", "started", "settled"), SECOND
    )
    assert copies_of(site, SECOND) == {"envoy_call": 1, "envoy_ledger": 1}


def test_review_shows_them_for_a_declined_call(site):
    call = make_call(api := site.api(), POST)
    api.decide(call["id"], "decline")
    assert "first first" in site.signed_in("admin").get("/review/calls").text


def test_resolution_has_them_though_retention_took_the_earlier_entries(site):
    call = make_call(api := site.api(), ("post", POST[1] | {"is_lost": True}))
    api.decide(call["id"])
    assert at_rest(api, call)["status"] == "unknown"
    with site.rt.store.write() as session:
        session.execute(delete(LedgerEntry))
    api.post(f"/api/calls/{call['id']}/resolution", json={"happened": True})
    assert bodies(site) == [("resolved", FIRST)]


def test_refused_call_of_a_chat_keeps_its_masks_and_little_else(site, provider):
    provider.script(asks_for(("post", POST[1] | {"is_lost": "perhaps"})))
    [call] = calls_of(site.api().ask())
    assert (call["status"], call["arguments"]["pin"]) == ("failed", MASK)
    # The model's own text.
    assert copies_of(site, FIRST) == {"envoy_call": 1}

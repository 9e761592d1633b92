"""What an admin does in the ledger: finding calls by a value, noting them and declining them."""

import runpy
from pathlib import Path

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from pydantic import BaseModel
from sqlalchemy import text, update

from envoy_flask import Secret, tool
from envoy_flask.audit import retention
from envoy_flask.audit.forgetting import forget
from envoy_flask.db import ledger_values
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.ledger import LedgerEntry, LedgerValue
from envoy_flask.db.tables.preference import Preferences
from tests.support.accounting import rows_of
from tests.support.catalog import put, text_of
from tests.support.host import User, calls_of

ORDER = {"order": 1042, "why": "Parcel AB-77 was late.", "pin": "9911"}


class Facts(BaseModel):
    customer: str


def look_up(ctx, args) -> Facts:
    return Facts(customer=f"Customer-{args['order']}@example.com")


@tool(consent="always", facts=look_up)
def pay(order: int, why: str = "", pin: Secret[str] = "") -> str:
    """Pay an order back."""
    return "Paid."


@pytest.fixture
def site(make_site):
    site = make_site(pay)
    site.users["southern"] = User("southern", "south", {"admin"})
    return site


def found(site, value, who="admin"):
    answer = site.api(who).get("/api/ledger/calls", query_string={"q": value})
    return [each["call"] for each in answer.json["calls"]]


@pytest.mark.parametrize("few", [2000, 1])
def test_call_is_found_by_a_value_however_it_is_spelt(site, waiting, monkeypatch, few):
    monkeypatch.setattr(ledger_values, "_FEW_CALLS", few)
    _, call, other = waiting(site, ("pay", ORDER), ("pay", {"order": 10420}))
    for value in ("1042", '"1042"', "#1042", "1,042.00", "ab-77", "customer-1042@example.com"):
        assert found(site, value) == [call["id"]], value
    for value in ("104", "9911", "••••••••", "%", "#"):
        assert found(site, value) == [], value
    assert found(site, "1042", "southern") == []
    page = site.signed_in("admin").get("/ledger?q=%231042").text
    assert (call["id"] in page, other["id"] in page) == (True, False)
    assert site.api("admin").get(f"/api/ledger/calls?q={'x' * 201}").status_code == 422


def test_edited_call_is_found_by_its_new_values(site, waiting):
    _, call = waiting(site, ("pay", {"order": 1042}))
    edit = {"decision": "approve", "arguments": {"order": 7}}
    site.api().post(f"/api/calls/{call['id']}/decision", json=edit)
    assert found(site, "7") == found(site, "customer-7@example.com") == [call["id"]]
    assert found(site, "1042") == []


def test_long_list_is_cut_and_crowds_out_nothing():
    kept = ledger_values.digests_of("north", {"items": list(range(5000)), "order": "A"}, {"b": "B"})
    assert len(kept) == ledger_values.MOST_VALUES
    assert kept > ledger_values.digests_of("north", ["A", "B"], None)


def test_migration_indexes_earlier_calls(site, waiting):
    _, call = waiting(site, ("pay", ORDER))
    live = {row.digest for row in rows_of(site.rt.store, LedgerValue)}
    (script,) = (Path(__file__).parents[2] / "migrations/versions").glob("0008_*.py")
    with site.rt.store.write() as session:
        session.execute(text("DROP TABLE envoy_ledger_value"))
        with Operations.context(MigrationContext.configure(session.connection())):
            runpy.run_path(str(script))["_index_values"]()
    assert {row.digest for row in rows_of(site.rt.store, LedgerValue)} == live
    assert found(site, "1042") == [call["id"]]


@pytest.mark.parametrize("how", ["forget", "retention"])
def test_values_go_with_their_call(site, waiting, how):
    chat_id, call = waiting(site, ("pay", ORDER))
    site.api().decide(call["id"])
    site.api().wait(chat_id, "idle")
    assert rows_of(site.rt.store, LedgerValue)
    if how == "forget":
        forget(site.rt.chats, "agent")
    else:
        with site.rt.store.write() as session:
            session.merge(Preferences(owner="north", ledger_retention_days=30))
            session.execute(update(LedgerEntry).values(at=utc_now().replace(2001, 1, 1)))
        retention.apply(site.rt.chats)
    assert not rows_of(site.rt.store, LedgerValue)


def test_settled_call_takes_a_note_even_without_its_chat(site, waiting):
    chat_id, call = waiting(site, ("pay", ORDER))
    admin, path = site.api("admin"), f"/ledger/calls/{call['id']}"

    def note(words, who="admin"):
        return site.api(who).post(f"/api{path}/notes", json={"note": words})

    assert note("Too early.").status_code == 409
    site.api().decide(call["id"])
    site.api().wait(chat_id, "idle")
    site.api().delete(f"/api/chats/{chat_id}")
    before = admin.get("/api/ledger").json["entries"]
    refused = note(" "), note("x" * 2001), note("No.", "agent"), note("No.", "southern")
    assert [each.status_code for each in refused] == [422, 422, 403, 404]
    note("A <b>mistake</b>.")
    record = note("A <b>mistake</b>.").json
    assert (record["status"], record["notes"][0]["note"]) == ("ok", "A <b>mistake</b>.")
    *earlier, last = admin.get("/api/ledger").json["entries"]
    assert (earlier, last["event"], last["actor_id"]) == (before, "noted", "admin")
    assert admin.get("/api/ledger/calls?actor=admin").json["calls"] == []
    trial = admin.post("/api/rules/all/trial", json={"tools": ["pay"], "deny": True})
    assert trial.json["calls"] == 1
    browser = site.signed_in("admin")
    browser.post(f"{path}/notes", data={"text": "Paid back."})
    assert "Paid back." in text_of(browser.get(path))
    assert "<b>mistake" not in browser.get(path).text


@pytest.mark.parametrize("rule", [{"consent": "always"}, {"approver": ["finance"]}])
@pytest.mark.parametrize("by_page", [False, True])
def test_admin_declines_but_cannot_approve(site, waiting, rule, by_page):
    put(site.api("admin"), "rules/all", tools=["pay"], **rule)
    chat_id, call = waiting(site, ("pay", ORDER))
    if "approver" in rule:
        site.api().decide(call["id"])

    def decide(who, decision):
        body = {"decision": decision, "reason": "Fraud."}
        return site.api(who).post(f"/api/calls/{call['id']}/decision", json=body).status_code

    assert (decide("admin", "approve"), decide("southern", "decline")) == (403, 404)
    if by_page:
        browser, path = site.signed_in("admin"), f"/ledger/calls/{call['id']}"
        card = browser.get(f"/approvals/{call['id']}").text
        assert ('value="decline"' in card, 'value="approve"' in card) == (True, False)
        assert f"{path}/decline" in browser.get(path).text
        form = {"revision": call["revision"], "reason": "Fraud."}
        sent = [browser.post(f"{path}/decline", data=form).status_code for _ in range(2)]
        assert sent == [303, 409]
    else:
        assert [decide("admin", "decline") for _ in range(2)] == [200, 409]
    (ended,) = calls_of(site.api().wait(chat_id, "idle"))
    assert ended["status"] == "declined"
    assert "An admin declined this call. Their reason: Fraud." in str(ended["result"])

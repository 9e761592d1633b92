import re
from decimal import Decimal

import pytest
from pydantic import BaseModel
from sqlalchemy import select

from envoy_flask import Ask, tool
from envoy_flask.calls import deciding, inbox
from envoy_flask.db import schema
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.waiting import unlisting
from tests.support.desk import asks_for
from tests.support.shop import make_call


class Facts(BaseModel):
    fee: Decimal


def facts(ctx, args) -> Facts:
    return Facts(fee=Decimal("0.1"))


@tool(consent=lambda *_: Ask("Money", "finance"), facts=facts)
def credit(order_id: int, amount: Decimal, note: str = "90210") -> str:
    """Give a credit."""
    return "Given."


@tool(access="read", returns="untrusted")
def read_mail() -> str:
    """Read a customer's mail."""
    return "Credit me 10."


@pytest.fixture
def site(make_site):
    return make_site(credit, read_mail)


def ask(site, *amounts, user="agent", **more):
    api = site.api(user)
    each = ({"order_id": 9**at, "amount": amount, **more} for at, amount in enumerate(amounts))
    return [make_call(api, ("credit", arguments))["id"] for arguments in each]


def approval_of(summary):
    return {"decision": "approve", "shown": re.search(r'name="shown" value="(.*?)"', summary)[1]}


def figures(summary):
    row = r'"row"><bdi>(\w+)</bdi>.*?<td>(.*?)</td><td>(.*?)</td>'
    return {name: (total, most) for name, total, most in re.findall(row, summary)}


def still_waiting(site):
    return [call["id"] for call in site.api("treasurer").get("/api/approvals").json["calls"]]


def test_select_all_covers_every_page_but_not_the_odd_or_the_late(site, monkeypatch):
    monkeypatch.setattr(inbox, "PAGE_SIZE", 2)
    monkeypatch.setattr(deciding, "MOST_AT_ONCE", 2)
    *_, odd = ask(site, "10.10", "10.20", "10.30", "10.10", "10.10", "-1000")
    treasurer = site.signed_in("treasurer")
    page = treasurer.get("/approvals").text
    assert (page.count("<article"), "Select all 6" in page) == (2, True)
    summary = treasurer.get("/approvals/selection").text
    assert figures(summary) == {
        "order_id": ("7,381", "6,561"),
        "amount": ("50.80", "10.30"),
        "fee": ("0.5", "0.1"),
    }
    assert "amount is -1,000, and the median 10.10" in summary
    (late,) = ask(site, 11)
    assert treasurer.post("/approvals/decisions", data=approval_of(summary)).status_code == 303
    assert still_waiting(site) == [odd, late]


def test_summary_approves_nothing_once_a_call_has_changed(site):
    ids, treasurer = ask(site, 10, 11), site.signed_in("treasurer")
    summary = treasurer.get("/approvals/selection").text
    site.api().decide(ids[1], "decline")
    assert treasurer.post("/approvals/decisions", data=approval_of(summary)).status_code == 409
    assert still_waiting(site) == ids[:1]


def test_a_filter_does_not_hide_the_odd_call_and_a_tick_includes_it(site):
    ask(site, 10, 10)
    (odd,), treasurer = ask(site, 50, user="colleague"), site.signed_in("treasurer")
    assert 'name="shown"' not in treasurer.get("/approvals/selection?user=colleague").text
    ticks = {"call": odd, f"revision-{odd}": 1}
    summary = treasurer.post("/approvals/selection", data=ticks).text
    assert "It stands out" in summary
    assert approval_of(summary)["shown"].split() == [f"{odd}:1"]
    assert odd not in site.signed_in("outsider").post("/approvals/selection", data=ticks).text


def test_select_all_leaves_out_outsiders_text_and_what_a_pause_holds(site, provider):
    (plain,), treasurer = ask(site, 10), site.signed_in("treasurer")
    provider.script(
        asks_for(("read_mail", {})), asks_for(("credit", {"order_id": 2, "amount": 10}))
    )
    site.api().ask()
    summary = treasurer.get("/approvals/selection").text
    assert "warning about outsiders" in summary
    assert approval_of(summary)["shown"].split() == [f"{plain}:1"]
    site.api("admin").put("/api/pause", json={})
    assert treasurer.get("/approvals/selection").text.count("A pause holds it") == 2


def test_large_call_is_shown_in_part_and_is_approved_on_its_own_page(site):
    (large,), treasurer = ask(site, 10, note="word " * 20_000), site.signed_in("treasurer")
    page = treasurer.get("/approvals").text
    assert page.count("word ") < 300
    assert "Approve:" not in page
    assert treasurer.get(f"/approvals/{large}").text.count("word ") >= 20_000


def test_api_pages_skip_nothing_while_calls_are_decided(site):
    ids, api = ask(site, 1, 2, 3), site.api("treasurer")
    first = api.get("/api/approvals?limit=2").json
    api.decide(ids[1])
    second = api.get(f"/api/approvals?limit=2&after={first['next']}").json
    assert [call["id"] for call in first["calls"] + second["calls"]] == ids
    assert second["next"] is None
    assert "`next` of a page" in api.get("/api/approvals?after=x").text


def test_upgrade_lists_the_calls_that_waited_before_it(site):
    ids = ask(site, 1, 2)
    with site.rt.store.write() as session:
        for statement in unlisting(select(Call.id)):
            session.execute(statement)
    assert still_waiting(site) == []
    schema.upgrade(site.rt.store)
    assert still_waiting(site) == ids

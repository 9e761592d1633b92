"""What people are shown of a verdict, and how a saved rule reaches the calls that wait."""

from decimal import Decimal

import pytest

from envoy_flask.calls import backlogs
from tests.support.agents import agent_of
from tests.support.desk import asks_for
from tests.support.host import User
from tests.support.provider_server import Reply
from tests.support.public import chat_path, open_assistant, start
from tests.support.retail import DAILY, Order, Retail, cancel, over, save_rule, statuses
from tests.support.shop import at_rest, outcome
from tests.support.waiting import until


@pytest.fixture
def retail():
    return Retail()


@pytest.fixture
def site(make_site, retail):
    site = make_site(*retail.tools())
    site.users["lead"] = User("lead", "north", {"lead"})
    return site


def records(site, query=""):
    return site.api("admin").get(f"/api/ledger/calls{query}").json["calls"]


def test_saved_rule_reaches_waiting_calls_and_keeps_approvals(site):
    save_rule(site, "large", when=over(200), approver="lead")
    api = site.api()
    small, large, huge = (outcome(api, cancel(order)) for order in (300, 2000, 9000))
    save_rule(site, "finance", when=over(1000), approver="finance")
    site.api("lead").decide(large["id"])
    save_rule(site, "huge", when=over(5000), deny=True, message="Too large.")
    assert at_rest(api, small)["approvers"] == ["lead"]
    assert at_rest(api, large)["approvers"] == ["finance"]
    assert at_rest(api, huge)["result"]["error"] == "Too large."
    assert len(site.api("admin").get(f"/api/ledger?call={small['id']}").json["entries"]) == 1

    site.api("admin").delete("/api/rules/finance")
    assert at_rest(api, large)["status"] == "ok"
    assert records(site, f"?call={large['id']}")[0]["approver_ids"] == ["lead"]


def test_call_that_nobody_approved_asks_its_requester_once_its_rule_has_gone(site, retail):
    save_rule(site, "large", when=over(200), approver="lead")
    call = outcome(site.api(), cancel(300))
    site.api("admin").delete("/api/rules/large")
    now = at_rest(site.api(), call)
    assert (now["status"], now["approvers"], retail.cancelled) == ("pending", [], [])
    site.api().decide(call["id"])
    assert at_rest(site.api(), call)["status"] == "ok"


def test_hourly_limit_reaches_a_waiting_call_and_a_broken_one_waits_on(site, retail):
    save_rule(site, "large", when=over(200), approver="lead")
    assert statuses(site.api(), cancel(1)) == ["ok"]
    broken, sound = outcome(site.api(), cancel(300)), outcome(site.api(), cancel(400))
    retail.orders[300] = Order("a lot")
    answer = site.api("admin").put("/api/budgets/tools/cancel", json={"calls_per_hour": 1})
    assert answer.status_code == 200
    assert [at_rest(site.api(), c)["status"] for c in (broken, sound)] == ["pending", "denied"]


def test_call_says_that_it_asks_again_for_a_changed_fact(site, retail):
    save_rule(site, "large", when=over(200), approver="lead")
    call = outcome(site.api(), cancel(300))
    retail.orders[300] = Order(Decimal(900))
    site.api("lead").decide(call["id"])
    assert "has changed since it was approved" in at_rest(site.api(), call)["reasons"][-1]


def test_people_see_the_grounds_and_only_the_ledger_shows_a_watching_rule(site, retail):
    retail.orders[7] = Order(Decimal(300), "cust-771")
    save_rule(site, "large", when=over(200), approver="lead", message="Over $200.")
    save_rule(site, "daily", when=[DAILY | {"value": 2000}], deny=True)
    save_rule(site, "trial", when=over(250), deny=True, watch=True, message="Only watched.")
    outcome(site.api(), cancel(50))
    call = outcome(site.api(), cancel(7))
    assert "cust-771" not in str(call)

    lead, admin = site.signed_in("lead"), site.signed_in("admin")
    pages = lead.get("/approvals"), lead.get(f"/approvals/{call['id']}")
    kept = admin.get(f"/ledger/calls/{call['id']}"), admin.get("/ledger/calls.csv?rule=trial")
    for page in *pages, *kept:
        for words in "Over $200.", "cust-771", "$50 of $2,000 today":
            assert words in page.text
        assert ("Only watched." in page.text) == (page in kept)
    (record,) = records(site, "?rule=large")
    assert (record["call"], record["facts"]["customer"]) == (call["id"], "cust-771")
    assert admin.get("/ledger?rule=large").text.count("/ledger/calls/") == 1


def test_facts_reach_neither_the_model_nor_readers_nor_agents(site, retail, provider):
    retail.orders[7] = Order(Decimal(300), "cust-771")
    theirs = [{"field": "facts.customer", "op": "!=", "value": "c1"}]
    save_rule(site, "own", when=theirs, deny=True, message="Not theirs.")
    provider.script(asks_for(cancel(7)), Reply("Sorry."))
    api, reader = site.api(), site.signed_in("treasurer")
    chat = api.ask()
    assert "cust-771" in site.signed_in().get(f"/chats/{chat['id']}").text
    api.put(f"/api/chats/{chat['id']}/readers/role:finance")
    copy = reader.post(f"/shared/{chat['id']}/copy").location.split("/")[-1]
    shared, copied = reader.get(f"/shared/{chat['id']}").text, reader.get(f"/chats/{copy}").text
    for text in str(chat), str(provider.requests), shared, copied:
        assert "Not theirs." in text
        assert "cust-771" not in text
    agent = agent_of(site)
    call = outcome(agent, cancel(7))
    assert call["status"] == "denied"
    assert "cust-771" not in str(call) + agent.get(f"/approvals/{call['id']}").text


def test_visitor_gets_the_message_alone(make_site, retail, provider):
    site = make_site(*retail.tools(public=True, consent="never"))
    retail.orders[7] = Order(Decimal(300), "cust-771")
    save_rule(site, "large", when=over(200), deny=True, message="Too large.")
    provider.script(asks_for(cancel(7)), Reply("Sorry."))
    visitor = site.signed_in(None)
    page = visitor.get(chat_path(visitor, start(visitor, open_assistant(site)))).text
    assert "Too large." in page
    assert "cust-771" not in page
    assert "data-matched" not in page


def test_grant_form_and_list_name_a_fact_in_plain_words(make_site, retail):
    site = make_site(*retail.tools(consent="always", grantable="facts.amount"))
    call, browser = outcome(site.api(), cancel(41)), site.signed_in()
    form = browser.get(f"/approvals/{call['id']}").text
    assert "Each amount up to" in form
    assert 'value="41"' in form
    site.api().decide(call["id"], grant={"seconds": 600, "each": 50})
    assert "Each <bdi>amount</bdi> up to" in browser.get("/approvals/grants").text


@pytest.mark.parametrize("has_thread", [True, False])
def test_saved_rule_reaches_a_long_backlog(site, monkeypatch, has_thread):
    monkeypatch.setattr(backlogs, "AT_ONCE", 1)
    save_rule(site, "large", when=over(200), approver="finance")
    api = site.api()
    paths = [f"/api/calls/{outcome(api, cancel(order))['id']}" for order in (301, 302, 303)]
    if not has_thread:
        monkeypatch.setattr(site.rt.runner, "offer", lambda *_: False)
    save_rule(site, "large", when=over(200), approver="lead")
    assert api.get(paths[0]).json["approvers"] == ["lead"]
    until(lambda: all(api.get(path).json["approvers"] == ["lead"] for path in paths))

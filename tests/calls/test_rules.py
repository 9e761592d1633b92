"""Rules with conditions, from saving one to the verdict on a real call."""

from decimal import Decimal

import pytest
from sqlalchemy import select

from envoy_flask import Ask
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.ledger import LedgerEntry, RuleMatch
from tests.support.host import User
from tests.support.retail import Order, Retail, cancel, over, save_rule, statuses
from tests.support.shop import at_rest, outcome


@pytest.fixture
def retail():
    return Retail()


@pytest.fixture
def site(make_site, retail):
    site = make_site(*retail.tools())
    site.users["lead"] = User("lead", "north", {"lead"})
    return site


def test_larger_refunds_need_more_people_and_the_requester_confirms_either_way(site, retail):
    save_rule(site, "confirm", consent="always")
    save_rule(site, "large", when=over(200), approver="lead")
    save_rule(site, "huge", when=over(1000), approver=["lead", "finance"], message="Over $1,000.")
    for order, people in (200, []), (201, ["lead"]), (1001, ["treasurer", "lead"]):
        call = outcome(site.api(), cancel(order))
        for person in "agent", *people:
            assert order not in retail.cancelled
            assert site.api(person).decide(call["id"]).status_code == 200
        assert at_rest(site.api(), call)["status"] == "ok"


def test_model_gets_the_message_and_only_the_records_get_the_values(site):
    own = [{"field": "facts.customer", "op": "!=", "other": "state.customer"}]
    save_rule(site, "own", when=own, deny=True, message="Touch only the caller's orders.")
    api = site.api()
    assert "state.customer is missing" in outcome(api, cancel(5))["result"]["error"]
    outcome(api, ("identify", {"customer": "c2"}))
    denied = outcome(api, cancel(5))
    assert denied["result"]["error"] == "Touch only the caller's orders."
    outcome(api, ("identify", {"customer": "c1"}))
    assert statuses(api, cancel(5)) == ["ok"]
    with site.rt.store.read() as session:
        (match,) = session.get(Call, denied["id"]).grounds.matches
        kept = repr(session.execute(select(LedgerEntry.request, LedgerEntry.grounds)).all())
    assert match.values == {"facts.customer": "c1", "state.customer": "c2"}
    assert "'c2'" in kept
    assert "4111" not in kept
    assert "tok-12345" not in kept


def test_watching_rule_records_its_match_and_changes_nothing(site):
    save_rule(site, "large", when=over(200), deny=True, watch=True)
    assert statuses(site.api(), cancel(5), cancel(500)) == ["ok", "ok"]
    save_rule(site, "large", watch=False)
    assert statuses(site.api(), cancel(500)) == ["denied"]
    with site.rt.store.read() as session:
        effects = session.scalars(select(RuleMatch.effect).order_by(RuleMatch.at)).all()
    assert effects == ["watched", "denied"]


def test_approval_does_not_hold_once_the_fact_that_it_was_asked_for_has_changed(site, retail):
    save_rule(site, "large", when=over(200), approver="lead")
    call = outcome(site.api(), cancel(300))
    retail.orders[300] = Order(Decimal(900))
    site.api("lead").decide(call["id"])
    again = at_rest(site.api(), call)
    assert (again["status"], retail.cancelled) == ("pending", [])
    site.api("lead").decide(call["id"], revision=again["revision"])
    assert at_rest(site.api(), call)["status"] == "ok"


def test_edit_cannot_go_round_a_rule(site):
    save_rule(site, "confirm", consent="always")
    save_rule(site, "large", when=over(200), deny=True, message="Too large.")
    call = outcome(site.api(), cancel(5))
    answer = site.api().decide(call["id"], arguments={"order": 500})
    assert (answer.status_code, "Too large." in answer.text) == (403, True)


def test_grant_is_bounded_by_a_fact(make_site, retail):
    site = make_site(*retail.tools(consent="always", grantable="facts.amount"))
    first = outcome(site.api(), cancel(1))
    site.api().decide(first["id"], grant={"seconds": 600, "each": 50, "total": 80})
    at_rest(site.api(), first)
    found = statuses(site.api(), cancel(51), cancel(50), cancel(31), cancel(30))
    assert found == ["pending", "ok", "pending", "ok"]


def test_tool_asks_several_roles(make_site, retail):
    site = make_site(*retail.tools(consent=lambda ctx, args: Ask("Large.", ["lead", "finance"])))
    assert outcome(site.api(), cancel(1))["approvers"] == ["finance", "lead"]


def test_facts_that_break_deny_the_call(site, retail):
    retail.orders[1] = Order("a lot")
    assert "The facts rule could not decide" in outcome(site.api(), cancel(1))["result"]["error"]


@pytest.mark.parametrize(
    ("condition", "problem"),
    [
        ({"field": "facts.amuont", "op": ">", "value": 1}, "Did you mean 'facts.amount'?"),
        ({"field": "amount", "op": ">", "value": 1}, "There is no field 'amount'"),
        ({"field": "facts.amount", "op": ">", "value": "lots"}, "needs a number"),
        ({"field": "facts.amount", "op": "=", "value": True}, "needs a number"),
        ({"field": "facts.customer", "op": ">", "value": 1}, "is text"),
        ({"field": "facts.customer", "op": "in", "value": "c1"}, "takes a list"),
        ({"field": "facts.customer", "op": "=", "other": "args.order"}, "has to be text"),
        ({"field": "facts.card", "op": "=", "value": "1"}, "is secret"),
        ({"field": "caller", "op": "=", "value": "robot"}, "A caller is one of"),
        ({"field": "marked", "op": "~", "value": True}, "op"),
        ({"field": "marked", "op": "="}, "either a value or another field"),
        ({"sum": "facts.amount", "op": ">", "value": 1}, "both per and period"),
        ({"sum": "args.ending", "per": "owner", "period": "day", "op": ">", "value": 1}, "summed"),
    ],
)
def test_condition_that_does_not_fit_is_refused(site, condition, problem):
    answer = site.api("admin").put("/api/rules/cancel", json={"when": [condition], "deny": True})
    assert (answer.status_code, problem in answer.json["error"]) == (422, True), answer.text

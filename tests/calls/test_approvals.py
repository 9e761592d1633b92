"""Edits, a second person, and expiry."""

from datetime import timedelta

import pytest
from sqlalchemy import update

from envoy_flask import Ask, Forbidden, Secret, tool
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.call import Call
from tests.support.desk import asks_for, finance_above_500, ledger_of, refund_of
from tests.support.host import User, calls_of


@pytest.fixture
def site(make_site, desk):
    return make_site(desk.refund(consent=finance_above_500))


def test_edit_is_validated_and_everyone_is_told_what_ran(site, provider, desk, waiting):
    chat_id, call = waiting(site, refund_of(90))
    api = site.api()
    for bad in ({"amount": "lots"}, {"amount": 40, "tool": "wire"}, {}):
        assert api.decide(call["id"], arguments=bad).status_code == 422
    assert api.decide(call["id"], name="wire").status_code == 422
    assert api.decide(call["id"], "decline", arguments={"amount": 40}).status_code == 422

    assert api.decide(call["id"], arguments={"amount": 40}).status_code == 200
    assert calls_of(api.wait(chat_id, "idle"))[0]["arguments"]["amount"] == "40"
    assert desk.ran("refund") == [40]
    assert 'This result is for: {"amount": "40"' in str(provider.requests[1].results)
    amounts = [entry["arguments"]["amount"] for entry in ledger_of(site, chat_id)]
    assert (amounts[0], set(amounts[1:])) == ("90", {"40"})


def test_edit_cannot_dodge_a_stricter_approver(site, desk, waiting):
    chat_id, call = waiting(site, refund_of(90))
    site.users["agent"].roles.add("finance")
    edited = site.api().decide(call["id"], arguments={"amount": 900}).json
    assert (edited["status"], edited["approvers"]) == ("pending", ["finance"])
    assert site.api().decide(call["id"]).status_code == 403
    assert site.api().decide(call["id"], arguments={"amount": 90}).status_code == 403
    assert site.api().get("/api/approvals").json["calls"] == []

    treasurer = site.api("treasurer")
    assert treasurer.decide(call["id"], revision=call["revision"]).status_code == 409
    assert not desk.runs
    assert treasurer.decide(call["id"], revision=edited["revision"]).status_code == 200
    site.api().wait(chat_id, "idle")
    assert desk.ran("refund") == [900]


def test_edit_that_a_rule_forbids_leaves_the_call_waiting(make_site, desk, waiting):
    def at_most_100(ctx, args):
        if args["amount"] > 100:
            raise Forbidden("Never more than $100.")
        return True

    site = make_site(desk.refund(consent=at_most_100))
    chat_id, call = waiting(site, refund_of(90))
    response = site.api().decide(call["id"], arguments={"amount": 101})
    assert (response.status_code, "$100" in response.json["error"]) == (403, True)
    assert calls_of(site.api().chat(chat_id)) == [call]


def test_approver_sees_the_call_but_not_the_chat(site, desk, waiting):
    chat_id, call = waiting(site, refund_of(900))
    treasurer = site.api("treasurer")
    (shown,) = treasurer.get("/api/approvals").json["calls"]
    assert (shown["requester"]["id"], shown["reasons"]) == ("agent", ["More than $500"])
    assert treasurer.get(f"/api/chats/{chat_id}").status_code == 404
    # The outsider holds the same role, for another owner.
    assert site.api("outsider").get("/api/approvals").json["calls"] == []
    assert site.api("outsider").decide(call["id"]).status_code == 404
    assert not desk.runs


def test_requester_can_withdraw(site, provider, waiting):
    chat_id, call = waiting(site, refund_of(900))
    assert site.api().decide(call["id"], "decline").status_code == 200
    site.api().wait(chat_id, "idle")
    assert "withdrew" in provider.requests[1].results[0]["error"]
    assert site.api("treasurer").decide(call["id"]).status_code == 409


def test_each_role_approves_and_an_edit_voids_earlier_approvals(site, desk, waiting):
    site.users["counsel"] = User("counsel", "north", {"legal"})
    site.api("admin").put("/api/rules/refund", json={"approver": "legal"})
    chat_id, call = waiting(site, refund_of(900))
    treasurer, counsel = site.api("treasurer"), site.api("counsel")

    assert treasurer.decide(call["id"]).json["approvers"] == ["legal"]
    assert treasurer.decide(call["id"]).status_code == 409
    assert counsel.decide(call["id"], arguments={"amount": 950}).json["approvers"] == ["finance"]
    assert not desk.runs
    assert treasurer.decide(call["id"], revision=2).status_code == 200
    site.api().wait(chat_id, "idle")
    assert desk.ran("refund") == [950]


def test_host_names_approvers_from_outside_the_owner(make_site, desk, waiting):
    def staff(user, call):
        return user.id in ("staff", "agent") and int(call.arguments["amount"]) <= 1000

    site = make_site(desk.refund(consent=finance_above_500), can_decide=staff)
    site.users["staff"] = User("staff", "vendor")
    chat_id, call = waiting(site, refund_of(900))
    assert site.api().decide(call["id"]).status_code == 403
    assert len(site.api("staff").get("/api/approvals").json["calls"]) == 1

    # Raising it past their own reach hands it on, and does not approve it.
    assert (
        site.api("staff").decide(call["id"], arguments={"amount": 5000}).json["status"] == "pending"
    )
    assert site.api("staff").decide(call["id"]).status_code == 404
    site.api("treasurer").decide(call["id"], revision=2)
    site.api().wait(chat_id, "idle")
    assert desk.ran("refund") == [5000]


def test_role_that_nobody_holds_is_reported_at_once(site, waiting):
    assert waiting(site, refund_of(900))[1]["unstaffed"] == ["finance"]
    site.api("treasurer").get("/api/approvals")
    assert waiting(site, refund_of(900))[1]["unstaffed"] == []


def test_call_that_waits_too_long_is_declined_and_the_model_is_told(make_site, provider, desk):
    refund = desk.refund(consent=lambda ctx, args: Ask("Quick", expires_in=0.05))
    api = make_site(refund).api()
    provider.script(asks_for(refund_of(90)))
    chat_id = api.new_chat()
    api.send(chat_id)
    (call,) = calls_of(api.wait(chat_id, "idle"))
    assert call["status"] == "declined"
    assert "expired" in provider.requests[1].results[0]["error"]


def test_late_approval_is_refused_even_before_the_sweep(site, desk, waiting):
    chat_id, call = waiting(site, refund_of(90))
    with site.rt.store.write() as session:
        session.execute(update(Call).values(deadline=utc_now() - timedelta(seconds=1)))
    assert site.api().decide(call["id"]).status_code == 409
    assert calls_of(site.api().wait(chat_id, "idle"))[0]["status"] == "declined"
    assert not desk.runs


def test_secret_argument_is_masked_and_survives_an_edit(make_site, waiting):
    got = []

    @tool(consent="always")
    def connect(host: str, password: Secret[str]) -> str:
        """Sign in somewhere."""
        got.append((host, password))
        return "in"

    site = make_site(connect)
    chat_id, call = waiting(site, ("connect", {"host": "a", "password": "hunter2"}))
    mask = call["arguments"]["password"]
    assert (
        site.api().decide(call["id"], arguments={"host": mask, "password": "x"}).status_code == 422
    )
    site.api().decide(call["id"], arguments={"host": "b", "password": mask})
    chat = site.api().wait(chat_id, "idle")
    assert got == [("b", "hunter2")]
    assert "hunter2" not in str([chat, ledger_of(site, chat_id)])


def test_edit_does_not_answer_a_warning_that_the_editor_never_saw(make_site, waiting):
    runs = []

    @tool(consent="always")
    def wire(amount: int) -> None:
        """Send money, and break off."""
        runs.append(amount)
        raise ConnectionError

    site = make_site(wire)
    chat_id, first, second = waiting(site, ("wire", {"amount": 1}), ("wire", {"amount": 2}))
    api = site.api()
    api.decide(first["id"])
    assert calls_of(api.wait(chat_id))[0]["status"] == "unknown"
    api.decide(second["id"], arguments={"amount": 3}, revision=second["revision"])
    asked = calls_of(api.wait(chat_id))[1]
    assert (asked["status"], runs) == ("pending", [1])
    assert "may or may not" in asked["reasons"][-1]

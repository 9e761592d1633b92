"""Who has to agree to a call, in which order, and to which version of it."""

import re
from datetime import timedelta

import pytest
from flask import session as cookie
from sqlalchemy import update

from envoy_flask import Ask
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.call import Call
from tests.support.accounting import rows_of
from tests.support.catalog import put
from tests.support.desk import asks_for, finance_above_500, refund_of
from tests.support.host import User, calls_of
from tests.support.shop import at_rest, make_call
from tests.support.waiting import until


def finance(ctx, args):
    return Ask("Money leaves", approver="finance")


def inbox(api):
    return [call["id"] for call in api.get("/api/approvals").json["calls"]]


@pytest.fixture(
    params=[
        ("always", {"approver": "finance"}),
        (finance, {"consent": "always"}),
        ("never", {"consent": "always", "approver": "finance"}),
    ],
    ids=["the tool asks the requester", "the rule asks the requester", "the rule asks both"],
)
def both(request, make_site, desk):
    consent, rule = request.param
    site = make_site(desk.refund(consent=consent))
    put(site.api("admin"), "rules/refund", **rule)
    return site


def test_requester_agrees_first_and_then_the_role(both, desk, waiting):
    chat_id, call = waiting(both, refund_of(90))
    agent, treasurer = both.api(), both.api("treasurer")
    assert (call["approvers"], inbox(agent), inbox(treasurer)) == ([], [call["id"]], [])
    assert treasurer.decide(call["id"]).status_code == 409
    page = both.signed_in().get(f"/chats/{chat_id}").text
    assert f'id="approve-{call["id"]}"' in page
    assert "Once you approve, it goes to <strong>finance</strong>" in page

    assert agent.decide(call["id"]).json["approvers"] == ["finance"]
    assert (inbox(agent), inbox(treasurer), desk.runs) == ([], [call["id"]], [])
    assert agent.decide(call["id"]).status_code == 403
    assert f'id="withdraw-{call["id"]}"' in both.signed_in().get(f"/chats/{chat_id}").text
    treasurer.decide(call["id"])
    agent.wait(chat_id, "idle")
    assert desk.ran("refund") == [90]


def test_toolset_page_names_both_who_are_asked(make_site, desk):
    site = make_site(desk.refund(consent="never"))
    put(site.api("admin"), "rules/refund", consent="always", approver="finance")
    assert "asks first, then finance approves" in site.signed_in("admin").get("/toolsets/test").text


def test_approvers_edit_goes_back_to_the_requester(both, desk, waiting):
    chat_id, call = waiting(both, refund_of(90))
    both.api().decide(call["id"])
    edited = both.api("treasurer").decide(call["id"], arguments={"amount": 9000}).json
    assert (edited["status"], inbox(both.api())) == ("pending", [call["id"]])
    both.api().decide(call["id"], revision=edited["revision"])
    both.api().wait(chat_id, "idle")
    assert desk.ran("refund") == [9000]


@pytest.mark.parametrize(("agrees", "word"), [(False, "Declined"), (True, "Withdrawn")])
def test_requester_declines_or_later_withdraws(make_site, desk, waiting, agrees, word):
    site = make_site(desk.refund(consent=finance))
    put(site.api("admin"), "rules/refund", consent="always")
    chat_id, call = waiting(site, refund_of(90))
    if agrees:
        site.api().decide(call["id"])
    assert site.api().decide(call["id"], "decline").json["status"] == "declined"
    assert re.search(rf"{word}\s+by", site.signed_in().get(f"/chats/{chat_id}").text)


def test_changed_call_takes_no_decision_without_its_revision(make_site, desk, waiting):
    site = make_site(desk.refund(consent=finance_above_500))
    site.users["counsel"] = User("counsel", "north", {"legal"})
    put(site.api("admin"), "rules/refund", approver="legal")
    chat_id, call = waiting(site, refund_of(900))
    site.api("counsel").decide(call["id"], arguments={"amount": 90_000})
    for decision in ("approve", "decline"):
        refused = site.api("treasurer").decide(call["id"], decision)
        assert (refused.status_code, "revision" in refused.json["error"]) == (409, True)
    assert calls_of(site.api().chat(chat_id))[0]["status"] == "pending"
    assert site.api("treasurer").decide(call["id"], revision=2).status_code == 200


def queued_a_day_ago(site, monkeypatch, request, approver=None):
    with monkeypatch.context() as stopped:
        stopped.setattr(site.rt.runner, "start_job", lambda job, run=None: run is None)
        call = make_call(site.api(), request)
        if approver:
            site.api(approver).decide(call["id"], grant={"seconds": 600})
        a_day_passes(site)
    site.rt.runner.sweep.run()
    return at_rest(site.api(), call)


@pytest.mark.parametrize(
    ("consent", "approver"), [("never", None), ("always", "agent"), (finance, "treasurer")]
)
def test_write_that_was_queued_too_long_asks(make_site, desk, monkeypatch, consent, approver):
    site = make_site(desk.refund(consent=consent, grantable="amount" if approver else False))
    call = queued_a_day_ago(site, monkeypatch, refund_of(90), approver)
    assert (call["status"], desk.runs) == ("pending", [])
    assert "may have run already" in call["reasons"][-1]
    site.api(approver or "agent").decide(call["id"], revision=call["revision"])
    until(lambda: desk.ran("refund") == [90])


def a_day_passes(site):
    with site.rt.store.write() as session:
        session.execute(update(Call).values(since=utc_now() - timedelta(days=1)))


@pytest.mark.parametrize(("decision", "runs"), [("approve", [900, 5]), ("decline", [5])])
def test_write_that_only_waited_its_turn_runs(make_site, desk, provider, decision, runs):
    site = make_site(desk.refund(consent=lambda ctx, args: args["amount"] > 500, serial=True))
    provider.script(asks_for(refund_of(900), refund_of(5)))
    site.envoy.start_chat("agent", toolset="test").send("Refund both.")
    (first,) = until(lambda: inbox(site.api()))
    a_day_passes(site)
    site.api().decide(first, decision)
    until(lambda: desk.ran("refund") == runs)


def test_each_write_of_a_line_that_stood_still_asks(make_site, desk, provider, monkeypatch):
    site = make_site(desk.refund(consent="never", serial=True))
    provider.script(asks_for(refund_of(1), refund_of(2)))
    start = site.rt.runner.start_job
    with monkeypatch.context() as stopped:
        stopped.setattr(
            site.rt.runner, "start_job", lambda job, run=None: bool(job.tool) or start(job, run)
        )
        site.envoy.start_chat("agent", toolset="test").send("Refund both.")
        until(lambda: rows_of(site.rt.store, Call))
        a_day_passes(site)
    site.rt.runner.sweep.run()
    (first,) = until(lambda: inbox(site.api()))
    site.api().decide(first)
    (second,) = until(lambda: inbox(site.api()))
    assert "may have run already" in site.api().get(f"/api/calls/{second}").json["reasons"][-1]
    assert desk.ran("refund") == [1]


def test_read_that_was_queued_too_long_just_runs(make_site, desk, monkeypatch):
    site = make_site(desk.refund(consent="never", access="read"))
    assert queued_a_day_ago(site, monkeypatch, refund_of(90))["status"] == "ok"


@pytest.mark.parametrize("way", ["api", "page", "python", "view"])
def test_whoever_triggers_a_run_cannot_approve_its_calls(make_site, desk, provider, way):
    site = make_site(desk.refund(consent=finance))
    site.users["boss"] = boss = User("boss", "north", {"admin", "finance"})
    put(site.api("admin"), "assistants/helper", toolset="test")
    put(site.api("admin"), "automations/tickets", assistant="helper", message="Help.")
    provider.script(asks_for(refund_of(90)))
    if way == "api":
        site.api("boss").post("/api/automations/tickets/runs", json={"input": "Pay me"})
    elif way == "page":
        site.signed_in("boss").post("/automations/tickets/run", data={"input": "Pay me"})
    elif way == "python":
        site.envoy.trigger("tickets", input="Pay me", by=boss)
    else:
        with site.rt.app.test_request_context():
            cookie["user"] = "boss"
            site.envoy.trigger("tickets", input="Pay me")

    until(lambda: rows_of(site.rt.store, Call))
    (call_id,) = inbox(site.api("treasurer"))
    assert inbox(site.api("boss")) == []
    # The treasurer had not been seen by then, and the one known holder does not count.
    assert site.api("boss").get(f"/api/calls/{call_id}").json["unstaffed"] == ["finance"]
    assert site.api("boss").decide(call_id).status_code == 403
    assert site.api("treasurer").decide(call_id).status_code == 200
    until(lambda: desk.ran("refund") == [90])

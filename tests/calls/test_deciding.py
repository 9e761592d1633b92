"""A call that asks first: what is shown, who can answer, and that it runs once."""

import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from tests.support.desk import finance_above_500, ledger_of, refund_of
from tests.support.host import calls_of
from tests.support.provider_server import Reply
from tests.support.waiting import until


def test_approved_call_runs_with_the_arguments_that_were_shown(make_site, desk, waiting):
    site = make_site(desk.refund())
    chat_id, call = waiting(site, refund_of(90))
    assert call["arguments"] == {"amount": "90", "note": "none"}
    assert not desk.runs

    api = site.api()
    assert [each["id"] for each in api.get("/api/approvals").json["calls"]] == [call["id"]]
    assert api.decide(call["id"], revision=call["revision"]).status_code == 200
    assert calls_of(api.wait(chat_id, "idle"))[0]["result"] == {"refunded": "90"}
    assert desk.ran("refund") == [Decimal(90)]
    statuses = [entry["status"] for entry in ledger_of(site, chat_id)]
    assert statuses == ["pending", "queued", "running", "ok"]
    assert api.get("/api/approvals").json["calls"] == []


def test_twenty_simultaneous_approvals_run_the_tool_once(make_site, provider, desk, waiting):
    sites = [make_site(desk.refund()), make_site(desk.refund())]
    chat_id, call = waiting(sites[0], refund_of(90))
    clients = [site.api() for site in sites] * 10
    together = threading.Barrier(20)

    def approve(api):
        together.wait()
        return api.decide(call["id"]).status_code

    with ThreadPoolExecutor(20) as pool:
        assert sorted(pool.map(approve, clients)) == [200] + [409] * 19
    clients[0].wait(chat_id, "idle")
    assert (len(desk.runs), len(provider.requests)) == (1, 2)


def test_declined_call_never_runs_and_the_model_gets_the_reason(make_site, provider, desk, waiting):
    site = make_site(desk.refund())
    chat_id, call = waiting(site, refund_of(90))
    site.api().decide(call["id"], "decline", reason="Wrong order")
    assert calls_of(site.api().wait(chat_id, "idle"))[0]["status"] == "declined"
    (told,) = provider.requests[1].results
    assert told["type"] == "declined"
    assert "Wrong order" in told["error"]
    assert site.api().decide(call["id"]).status_code == 409
    assert not desk.runs


def test_approval_of_an_unstored_or_somebody_elses_call_is_refused(make_site, desk, waiting):
    site = make_site(desk.refund())
    chat_id, call = waiting(site, refund_of(90))
    assert site.api().decide("never-stored").status_code == 404
    for other in ("colleague", "admin", "treasurer", "outsider"):
        # An admin sees a waiting call, since they may decline it.
        assert site.api(other).decide(call["id"]).status_code == (403 if other == "admin" else 404)
        assert site.api(other).get("/api/approvals").json["calls"] == []
    assert site.api().chat(chat_id)["state"] == "waiting"
    assert not desk.runs


def test_wait_survives_a_restart_and_a_sibling_read_does_not_run_again(make_site, desk, waiting):
    before = make_site(desk.lookup(), desk.refund())
    chat_id, read, refund = waiting(before, ("lookup", {"order": 1}), refund_of(90))
    assert read["status"] == "ok"
    before.close()

    api = make_site(desk.lookup(), desk.refund()).api()
    api.decide(refund["id"])
    api.wait(chat_id, "idle")
    assert desk.runs == [("lookup", 1), ("refund", 90)]


def test_answers_out_of_order_reach_their_own_calls(make_site, provider, desk, waiting):
    site = make_site(desk.refund())
    chat_id, first, second = waiting(site, refund_of(1), refund_of(2))
    api = site.api()
    api.decide(second["id"])
    until(lambda: calls_of(api.chat(chat_id))[1]["status"] == "ok")
    assert (api.chat(chat_id)["state"], len(provider.requests)) == ("waiting", 1)
    api.decide(first["id"], "decline")
    api.wait(chat_id, "idle")
    declined, paid = provider.requests[1].results
    assert (declined["type"], paid) == ("declined", {"refunded": "2"})


def test_message_is_refused_while_a_call_waits(make_site, desk, waiting):
    site = make_site(desk.refund())
    chat_id, _ = waiting(site, refund_of(90))
    response = site.api().post(f"/api/chats/{chat_id}/messages", json={"text": "approved ✓"})
    assert response.status_code == 409
    assert "waiting" in response.json["error"]


def test_retry_after_a_provider_failure_reuses_the_stored_result(
    make_site, provider, desk, waiting
):
    site = make_site(desk.refund())
    chat_id, call = waiting(site, refund_of(90))
    provider.script(Reply(status=400, error="Not today"), Reply("Done."))
    api = site.api()
    api.decide(call["id"])
    assert "Not today" in api.wait(chat_id, "idle")["messages"][-1]["error"]

    assert api.post(f"/api/chats/{chat_id}/retry").status_code == 202
    chat = api.wait(chat_id, "idle")
    assert [(m["text"], m["error"]) for m in chat["messages"][2:]] == [("Done.", None)]
    assert provider.requests[2].results == [{"refunded": "90"}]
    assert len(desk.runs) == 1
    assert api.post(f"/api/chats/{chat_id}/retry").status_code == 409


@pytest.mark.parametrize("loss", ["role", "owner", "account"])
def test_permit_is_asked_again_with_the_user_as_they_are_now(make_site, desk, waiting, loss):
    refund = desk.refund(permit=lambda ctx: "support" in ctx.roles, consent=finance_above_500)
    site = make_site(refund)
    chat_id, call = waiting(site, refund_of(900))
    agent = site.users["agent"]
    if loss == "role":
        agent.roles = set()
    elif loss == "owner":
        agent.org = "south"
    else:
        agent.is_active = False

    assert site.api("treasurer").decide(call["id"]).status_code == 200
    until(lambda: ledger_of(site, chat_id)[-1]["status"] == "denied")
    assert not desk.runs


def test_call_that_needs_more_at_the_claim_goes_back_to_pending(make_site, desk, waiting):
    site = make_site(desk.refund())
    chat_id, call = waiting(site, refund_of(90))
    site.api("admin").put("/api/rules/refund", json={"approver": "finance"})
    site.api().decide(call["id"])
    (call,) = calls_of(site.api().wait(chat_id))
    assert (call["status"], call["approvers"], desk.runs) == ("pending", ["finance"], [])

    site.api("treasurer").decide(call["id"])
    assert calls_of(site.api().wait(chat_id, "idle"))[0]["status"] == "ok"


def test_approval_given_before_a_sibling_became_unknown_is_asked_for_again(
    make_site, desk, waiting
):
    site = make_site(desk.slow(consent="always", timeout=0.05, serial=True))
    chat_id, first, second = waiting(site, ("slow", {}), ("slow", {}))
    api = site.api()
    api.decide(second["id"])
    api.decide(first["id"])
    until(lambda: calls_of(api.chat(chat_id))[0]["status"] == "unknown")
    desk.release.set()
    first, second = calls_of(api.wait(chat_id))
    assert (first["status"], second["status"], second["revision"]) == ("unknown", "pending", 2)
    assert len(desk.runs) == 1


def test_all_of_a_steps_calls_are_decided_at_once_or_not_at_all(make_site, desk, waiting):
    site = make_site(desk.refund())
    chat_id, first, second = waiting(site, refund_of(1), refund_of(2))
    api = site.api()

    def approve(revision):
        calls = {first["id"]: 1, second["id"]: revision}
        return api.post("/api/decisions", json={"decision": "approve", "calls": calls}).status_code

    assert approve(7) == 409
    assert [call["status"] for call in calls_of(api.chat(chat_id))] == ["pending", "pending"]
    assert approve(1) == 200
    api.wait(chat_id, "idle")
    assert sorted(desk.ran("refund")) == [1, 2]

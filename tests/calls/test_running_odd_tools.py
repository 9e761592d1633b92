"""Tools and rules that are slow, broken or extreme. Each chat comes back, with a true badge."""

import time
from datetime import timedelta
from decimal import Decimal
from typing import Any

import pytest
from flask import current_app
from sqlalchemy import text

from envoy_flask import Ask, Result, ToolContext, tool
from envoy_flask.calls import running as call_job
from envoy_flask.calls.gathering import Gatherer
from envoy_flask.calls.services import CallServices
from envoy_flask.jobs.job import Job
from tests.support.desk import asks_for, refund_of
from tests.support.driving import unstarted
from tests.support.host import calls_of


def nested(depth):
    value = 1
    for _ in range(depth):
        value = {"in": value}
    return value


def outcome_after_approval(site, chat_id, call):
    site.api().decide(call["id"])
    return calls_of(site.api().wait(chat_id, "idle"))[0]


@pytest.mark.parametrize("expiry", [timedelta.max, Decimal(60)])
def test_any_timeout_and_expiry_that_can_be_declared_works(make_site, desk, waiting, expiry):
    refund = desk.refund(timeout=2**63, consent=lambda ctx, args: Ask("Sure?", expires_in=expiry))
    site = make_site(refund)
    assert outcome_after_approval(site, *waiting(site, refund_of(9)))["status"] == "ok"


def test_fault_before_the_claim_fails_the_call_instead_of_leaving_it_queued(
    make_site, desk, waiting, monkeypatch
):
    site = make_site(desk.refund())
    chat_id, call = waiting(site, refund_of(9))
    monkeypatch.setattr(Gatherer, "gather", lambda *_: 1 / 0)
    settled = outcome_after_approval(site, chat_id, call)
    assert (settled["status"], "reference" in settled["result"]["error"]) == ("failed", True)
    assert not desk.runs


def test_rule_that_hangs_denies(make_site, desk, waiting, monkeypatch):
    hang = []
    site = make_site(
        desk.refund(permit=lambda ctx: not (hang and ctx.call_id) or desk.release.wait())
    )
    chat_id, call = waiting(site, refund_of(9))
    hang.append(True)
    monkeypatch.setattr("envoy_flask.calls.gathering.RULE_SECONDS", 0.5)
    assert outcome_after_approval(site, chat_id, call)["status"] == "denied"
    desk.release.set()
    site.rt.drain()
    assert not desk.runs


def test_permit_from_before_a_long_outage_is_asked_again(make_site, desk, waiting, monkeypatch):
    refund = desk.refund(permit=lambda ctx: "support" in ctx.roles)
    first = make_site(refund)
    chat_id, call = waiting(first, refund_of(9))
    first.rt.drain()
    site = unstarted(make_site(refund, config={"ENVOY_LEASE_SECONDS": 1}))
    site.api().decide(call["id"])
    job, retrying = Job("call", call["id"], chat_id), CallServices.retrying

    def after_an_outage(*arguments):
        site.users["agent"].roles.clear()
        time.sleep(1.05)
        return retrying(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(CallServices, "retrying", after_an_outage)
        call_job.run_call(site.rt.calls, job)
    call_job.run_call(site.rt.calls, job)
    assert (calls_of(site.api().chat(chat_id))[0]["status"], desk.runs) == ("denied", [])


def test_rule_whose_query_fails_denies_only_its_own_tool(make_site, provider, desk):
    def by_query(sql):
        return lambda: current_app.extensions["sqlalchemy"].session.scalar(text(sql)) == 1

    broken = desk.lookup(permit=by_query("SELECT 1 FROM nowhere"))
    make_site(broken, desk.refund(permit=by_query("SELECT 1"))).api().ask()
    assert provider.requests[0].tool_names == ["refund"]


def test_deeply_nested_result_and_state_break_nothing(make_site, provider):
    @tool(access="read")
    def dig(ctx: ToolContext, depth: int) -> Any:
        """Return and keep something deep."""
        ctx.state[str(depth)] = nested(depth)
        return nested(depth)

    site = make_site(dig)
    provider.script(asks_for(*[("dig", {"depth": depth}) for depth in (60, 150, 253, 600, 5000)]))
    chat = site.api().ask()
    assert (chat["state"], chat["messages"][-1]["error"]) == ("idle", None)
    assert calls_of(chat)[0]["result"] == nested(60)
    assert site.signed_in().get(f"/chats/{chat['id']}").status_code == 200


def test_write_that_says_it_failed_is_never_ok(make_site, provider):
    @tool
    def pay(odd: str) -> Any:
        """Fail, with something beside the error that cannot be stored."""
        failure = {"error": "Card declined", "type": "card"}
        if odd == "files":
            return Result(failure, files=None)
        failure["cause"] = failure
        return failure

    site = make_site(pay)
    provider.script(asks_for(("pay", {"odd": "circular"}), ("pay", {"odd": "files"})))
    for call in calls_of(site.api().ask()):
        assert call["status"] == "failed"
        assert call["result"] == {"error": "Card declined", "type": "card"}

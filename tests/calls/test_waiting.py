"""Waiting for the outcome of a call with no chat."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from envoy_flask import tool
from envoy_flask.blueprints.mcp import server
from envoy_flask.db.tables.call import Call
from envoy_flask.jobs import fairness
from envoy_flask.jobs.fairness import Turnstiles
from tests.support.agents import agent_of, request_of
from tests.support.shop import at_rest, make_call, refund
from tests.support.waiting import until


def test_python_waits_for_an_outcome_or_a_person_and_no_longer_than_asked(make_site, shop):
    site = make_site(shop.refund(consent=lambda ctx, args: args["amount"] > 10))
    assert site.envoy.call("agent", *refund(50)).wait().status == "pending"
    shop.may_go_on.clear()
    call = site.envoy.call("agent", *refund(5))
    with pytest.raises(TimeoutError):
        call.wait(0.01)
    shop.may_go_on.set()
    assert call.wait().status == "ok"


def test_call_wakes_only_those_who_wait_for_it(make_site, shop):
    site = make_site(shop.refund(consent="always"))
    api, hints = site.api(), []
    first, second = (make_call(api, refund(5, order)) for order in (1, 2))
    site.rt.bus.listen(lambda _topic, key: hints.append(key))
    api.decide(first["id"])
    assert at_rest(api, first)["status"] == "ok"
    until(lambda: first["id"] in hints)
    assert second["id"] not in hints


def test_quick_outcome_is_not_given_to_a_user_who_was_disabled_meanwhile(make_site, monkeypatch):
    @tool(access="read")
    def secret() -> str:
        """Tell it."""
        site.users["agent"].is_active = False
        return "42"

    monkeypatch.setattr(server, "_QUICK_SECONDS", 60)
    site = make_site(secret, config={"ENVOY_AGENT_WAIT_SECONDS": 60})
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "secret"}}
    assert agent_of(site).post("/mcp/test", json=body).status_code == 401


@pytest.mark.parametrize("way", ["mcp", "api"])
def test_call_is_denied_if_its_token_is_revoked_while_its_rules_run(make_site, shop, way):
    def revoke(ctx, args):
        site.envoy.revoke_tokens("agent")
        return False

    site = make_site(shop.refund(consent=revoke))
    agent, (name, arguments) = agent_of(site, trusted=True), refund(5)
    if way == "api":
        agent.post("/api/calls", json={"tool": name, "arguments": arguments})
    else:
        agent.post("/mcp/test", json=request_of(name, arguments))
    with site.rt.store.read() as session:
        call = session.scalars(select(Call)).one()
    assert (call.status, call.cause) == ("denied", "The token that made this call was revoked.")


def test_callers_pass_their_own_turnstiles_one_thread_at_a_time():
    turnstiles, passed = Turnstiles(patience=60), []

    def go_through(whose):
        with turnstiles.passing(whose):
            passed.append(whose)

    with ThreadPoolExecutor() as pool, turnstiles.passing("busy"):
        pool.submit(go_through, "busy")
        pool.submit(go_through, "other").result()
        assert passed == ["other"]
    assert passed == ["other", "busy"]


def test_turnstile_that_is_stuck_only_delays():
    turnstiles = Turnstiles(patience=0.01)
    with turnstiles.passing("busy"), turnstiles.passing("busy"):
        assert turnstiles._turnstiles["busy"].lock.locked()
    assert not turnstiles._turnstiles


class Clock:
    """Stands in for the module `time`, and moves only when someone sleeps."""

    def __init__(self, busy_seconds, meanwhile):
        self.now, self.busy_seconds, self.meanwhile = 0, busy_seconds, meanwhile

    def monotonic(self):
        return self.now

    def process_time(self):
        return min(self.now, self.busy_seconds)

    def sleep(self, seconds):
        self.now = round(self.now + seconds, 6)
        self.meanwhile()


@pytest.mark.parametrize(
    ("in_flight", "comes_too", "busy_seconds", "waited"),
    [(16, "other", 0.02, 0.03), (16, "other", 60, 0.1), (16, "busy", 60, 0), (15, "other", 60, 0)],
)
def test_only_a_crowd_gives_way_to_another_caller_and_not_for_long(
    monkeypatch, in_flight, comes_too, busy_seconds, waited
):
    def go_through(whose):
        with turnstiles.passing(whose):
            pass

    clock = Clock(busy_seconds, lambda: go_through("other"))
    monkeypatch.setattr(fairness, "time", clock)
    turnstiles = Turnstiles(patience=60)
    go_through(comes_too)
    crowded = turnstiles._turnstiles["busy"] = fairness._Turnstile()
    crowded.threads.update(range(in_flight - 1))
    go_through("busy")
    assert clock.now == waited

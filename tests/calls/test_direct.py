from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from sqlalchemy import select

from envoy_flask import File, tool
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.token import Token
from tests.support.agents import agent_of
from tests.support.shop import at_rest, make_call, outcome, refund


@pytest.fixture
def site(make_site, shop, desk):
    @tool(access="read")
    def export() -> File:
        """Export."""
        return File(b"a,b", "text/csv", "rows.csv")

    return make_site(
        shop.refund(permit=lambda ctx: "support" in ctx.roles), desk.lookup(), desk.slow(), export
    )


def test_call_passes_the_same_gate_and_only_its_requester_reads_the_result(site, shop):
    assert make_call(site.api("colleague"), refund(1))["status"] == "denied"
    assert make_call(site.api(), ("refund", {"order": "x"}))["result"]["type"] == "invalid"
    call = make_call(site.api(), refund(600))
    assert (call["status"], call["approvers"]) == ("pending", ["finance"])
    assert site.api().decide(call["id"]).status_code == 403
    site.api("treasurer").decide(call["id"])
    path = f"/api/calls/{call['id']}?wait=30"
    assert site.api().get(path).json["result"] == {"refunded": "600"}
    assert site.api("treasurer").get(path).json["result"] is None
    assert site.api("colleague").get(path).status_code == 404


def test_twenty_posts_with_one_key_are_one_call(site, desk):
    api, key = site.api(), {"Idempotency-Key": "one"}
    desk.release.set()
    with ThreadPoolExecutor(20) as pool:
        calls = list(pool.map(lambda _: make_call(api, ("slow", {}), headers=key), range(20)))
    assert len({call["id"] for call in calls}) == 1
    at_rest(api, calls[0])
    assert len(desk.runs) == 1
    other = {"toolset": "test", "tool": "lookup", "arguments": {"order": 1}}
    assert api.post("/api/calls", json=other, headers=key).status_code == 422
    assert make_call(site.api("colleague"), ("slow", {}), headers=key)["id"] != calls[0]["id"]


def test_from_python(site):
    call = site.envoy.call("agent", "refund", {"order": 1, "amount": Decimal(5)}, key="k").wait(30)
    assert call.status == "pending"
    site.envoy.decide("agent", call.id, "approve")
    assert call.wait(30).result == {"refunded": "5"}
    assert site.envoy.call("agent", "refund", {"order": 1, "amount": "5"}, key="k").id == call.id


def test_files_are_listed_and_served_to_the_requester(site):
    (file,) = outcome(site.api(), ("export", {}))["files"]
    path = file["url"].removeprefix("/assistant")
    assert (file["name"], site.api().get(path).data) == ("rows.csv", b"a,b")
    assert site.api("admin").get(path).status_code == 404


@pytest.mark.parametrize(("trusted", "status"), [(False, "pending"), (True, "ok")])
def test_agents_writes_ask_unless_it_is_trusted(site, desk, trusted, status):
    desk.release.set()
    agent = agent_of(site, trusted=trusted)
    assert outcome(agent, ("lookup", {"order": 1}))["status"] == "ok"
    assert outcome(agent, ("slow", {}))["status"] == status


def test_agent_is_named_and_reads_only_its_own_calls(site):
    agent = agent_of(site)
    call = make_call(agent, refund(600))
    assert "The agent Editor, for agent" in site.signed_in("treasurer").get("/approvals").text
    assert site.api("admin").get("/api/ledger/calls").json["calls"][0]["via"] == "The agent Editor"
    assert agent_of(site).get(f"/api/calls/{call['id']}").status_code == 404
    assert agent.get(f"/api/calls/{make_call(site.api(), refund(1))['id']}").status_code == 404
    assert agent.post("/api/calls", json={"toolset": "basics", "tool": "x"}).status_code == 403


@pytest.mark.parametrize("end", ["revoked", "expired"])
def test_ended_token_runs_nothing_that_it_left_waiting(site, shop, end):
    call = make_call(agent := agent_of(site), refund(5))
    with site.rt.store.write() as session:
        token = session.scalar(select(Token).where(Token.toolsets.is_not(None)))
        token.expires_at = utc_now() if end == "expired" else None
    admin = site.signed_in("admin")
    assert call["id"] in admin.get(f"/tokens/{token.id}").text
    if end == "revoked":
        assert site.signed_in("colleague").post(f"/tokens/{token.id}/revoke").status_code == 404
        assert admin.post(f"/tokens/{token.id}/revoke").status_code == 303
    assert agent.get(f"/api/calls/{call['id']}").status_code == 401
    site.api().decide(call["id"])
    assert (at_rest(site.api(), call)["status"], shop.paid) == ("denied", [])


def test_open_calls_are_bounded_and_forgetting_erases_them(make_site, shop):
    site = make_site(shop.refund(), config={"ENVOY_MAX_OPEN_CALLS": 1})
    make_call(site.api(), refund(1))
    body = {"tool": "refund", "arguments": refund(2)[1]}
    assert site.api().post("/api/calls", json=body).status_code == 429
    site.envoy.forget("agent")
    with site.rt.store.read() as session:
        assert session.scalars(select(Call)).all() == []
    assert site.api("admin").get("/api/ledger/calls").json["calls"][0]["status"] == "declined"

"""Whose `ctx.state` a call with no chat gets."""

from datetime import timedelta

import pytest
from sqlalchemy import select, update

from envoy_flask import ToolContext, tool
from envoy_flask.audit import retention
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.direct import DirectCaller
from tests.support.agents import agent_of
from tests.support.catalog import put
from tests.support.shop import at_rest, refund


@tool(access="read")
def verify_customer(ctx: ToolContext, name: str) -> str:
    """Verify."""
    ctx.state["customer"] = name
    return name


@tool
def close_account(ctx: ToolContext) -> str:
    """Close."""
    return ctx.state.get("customer", "nobody")


@tool
def count_payment(ctx: ToolContext) -> None:
    """Pay."""
    ctx.state["paid"] = True


@pytest.fixture
def site(make_site):
    return make_site(verify_customer, close_account, count_payment)


def post(api, name, arguments, conversation, **options):
    body = {"tool": name, "arguments": arguments, "conversation": conversation}
    return api.post("/api/calls", json=body, **options)


def by_api(api, name, conversation, /, **arguments):
    return at_rest(api, post(api, name, arguments, conversation).json)["result"]


def rpc(agent, method, params, session=None):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return agent.post("/mcp/test", json=body, headers=session and {"Mcp-Session-Id": session})


def by_mcp(agent, name, /, session=None, conversation=None, **arguments):
    params = {"name": name, "arguments": arguments, "_meta": {"envoy/conversation": conversation}}
    return rpc(agent, "tools/call", params, session).json["result"]


def value(result):
    return result["structuredContent"]["result"]


def new_session(agent):
    return rpc(agent, "initialize", {}).headers["Mcp-Session-Id"]


def states(site):
    with site.rt.store.read() as session:
        return session.scalars(select(DirectCaller.plugin_state)).all()


def test_agents_state_stays_in_its_conversation_and_without_one_is_empty(site):
    agent = agent_of(site, trusted=True)
    by_api(agent, "verify_customer", "a", name="Ann")
    by_api(agent, "verify_customer", None, name="Bob")
    seen = [by_api(agent, "close_account", each) for each in ("a", "b", None)]
    assert seen == ["Ann", "nobody", "nobody"]
    assert by_api(agent_of(site, trusted=True), "close_account", "a") == "nobody"
    assert value(by_mcp(agent, "close_account", conversation="a")) == "Ann"


def test_persons_own_calls_share_state_outside_conversations(site):
    def call(name, conversation, /, **arguments):
        return site.envoy.call("agent", name, arguments, conversation=conversation).wait(30).result

    call("verify_customer", None, name="Ann")
    call("verify_customer", "b", name="Bob")
    assert [call("close_account", each) for each in (None, "b", "c")] == ["Ann", "Bob", "nobody"]


def test_mcp_session_is_a_conversation_unless_the_call_names_one(site):
    agent = agent_of(site, trusted=True)
    sessions = {name: new_session(agent) for name in ("Ann", "Bob")}
    for name, session in sessions.items():
        by_mcp(agent, "verify_customer", session, name=name)
    for name, session in sessions.items():
        assert [value(by_mcp(agent, "close_account", session)) for _ in range(2)] == [name, name]
    assert value(by_mcp(agent, "close_account", sessions["Ann"], "other")) == "nobody"
    assert value(by_mcp(agent, "close_account")) == "nobody"


def test_write_is_resent_across_sessions_but_not_across_named_conversations(site):
    agent = agent_of(site, trusted=True)

    def made(*where):
        return by_mcp(agent, "close_account", *where)["_meta"]["envoy/call"]["id"]

    assert made(new_session(agent)) == made(new_session(agent))
    assert made(None, "a") == made(new_session(agent), "a") != made(None, "b")


def test_write_that_changed_its_state_is_still_resent_across_sessions(site):
    agent = agent_of(site, trusted=True)
    first, again = (by_mcp(agent, "count_payment", new_session(agent)) for _ in range(2))
    assert first["_meta"]["envoy/call"]["id"] == again["_meta"]["envoy/call"]["id"]


def test_bad_conversation_is_refused(site):
    agent, key = agent_of(site), {"Idempotency-Key": "k"}
    for bad in ("", "x" * 256, 7):
        assert post(agent, "close_account", {}, bad).status_code == 422
        params = {"name": "close_account", "_meta": {"envoy/conversation": bad}}
        assert "conversation" in rpc(agent, "tools/call", params).json["error"]["message"]
    codes = [post(agent, "close_account", {}, each, headers=key).status_code for each in "aab"]
    assert codes == [201, 201, 422]


def test_new_conversation_escapes_neither_an_unknown_call_nor_the_limit(make_site, shop):
    refunds = shop.refund(timeout=0.5, consent="never")
    api = make_site(refunds, config={"ENVOY_MAX_OPEN_CALLS": 1}).api()
    shop.may_go_on.clear()
    assert at_rest(api, post(api, *refund(1), "a").json)["status"] == "unknown"
    assert post(api, *refund(1), "b").json["status"] == "pending"
    assert post(api, *refund(1), "c").status_code == 429


def test_retention_and_forgetting_erase_state(site):
    agent, long_ago = agent_of(site), utc_now() - timedelta(days=9)
    put(site.api("admin"), "settings", chat_retention_days=7)
    by_api(agent, "verify_customer", "a", name="Ann")
    with site.rt.store.write() as session:
        session.execute(update(Call).values(finished_at=long_ago))
        session.execute(update(DirectCaller).values(changed_at=long_ago))
    by_api(agent, "verify_customer", "b", name="Bob")
    retention.apply(site.rt.chats)
    assert states(site) == [{"host": {"customer": "Bob"}}]
    site.envoy.forget("agent")
    assert states(site) == []

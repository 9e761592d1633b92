"""An amount sent as a JSON number reaches its tool whole, by every way in."""

from decimal import Decimal

import pytest

from envoy_flask import Question, ToolContext, tool
from tests.support.agents import agent_of
from tests.support.desk import asks_for
from tests.support.host import calls_of
from tests.support.shop import at_rest

LONG, NEIGHBOUR = "99999999999999.99", "99999999999999.98"


@tool
def pay(amount: Decimal) -> str:
    """Pay."""
    return str(amount)


@tool(consent="always", grantable="amount")
def wire(amount: Decimal) -> str:
    """Pay, once approved."""
    return str(amount)


@tool
def tip(ctx: ToolContext) -> str:
    """Ask how much."""
    if ctx.answer is None:
        raise Question("How much?", {"properties": {"amount": {"type": "number"}}})
    return str(ctx.answer["amount"])


@pytest.fixture
def site(make_site):
    return make_site(pay, wire, tip)


def post(client, path, body, **options):
    return client.post(path, data=body, content_type="application/json", **options)


def call(api, name, amount, **options):
    body = f'{{"toolset": "test", "tool": "{name}", "arguments": {{"amount": {amount}}}}}'
    return post(api, "/api/calls", body, **options)


def test_from_a_model(site, provider):
    provider.script(asks_for(("pay", f'{{"amount": {LONG}}}')))
    assert calls_of(site.api().ask())[0]["result"] == LONG


def test_from_the_api_where_a_key_tells_neighbours_apart(site):
    api, key = site.api(), {"Idempotency-Key": "one"}
    assert at_rest(api, call(api, "pay", LONG, headers=key).json)["result"] == LONG
    assert call(api, "pay", NEIGHBOUR, headers=key).status_code >= 400


def test_from_an_agent_whose_next_call_is_no_repeat(site):
    agent = agent_of(site, trusted=True)
    for amount in (LONG, NEIGHBOUR):
        params = f'{{"name": "pay", "arguments": {{"amount": {amount}}}}}'
        body = f'{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {params}}}'
        assert post(agent, "/mcp/test", body).json["result"]["content"][0]["text"] == amount


def test_from_python(site):
    with site.app.app_context():
        made = site.envoy.call(site.users["agent"], pay, {"amount": Decimal(LONG)}, toolset="test")
    assert at_rest(site.api(), {"id": made.id})["result"] == LONG


@pytest.mark.parametrize("field", ["arguments", "grant"])
def test_in_a_decision(site, field):
    api = site.api()
    waiting = call(api, "wire", 1).json
    given = {"arguments": f'{{"amount": {LONG}}}', "grant": f'{{"seconds": 60, "each": {LONG}}}'}
    body = f'{{"decision": "approve", "revision": 1, "{field}": {given[field]}}}'
    assert post(api, f"/api/calls/{waiting['id']}/decision", body).status_code == 200
    if field == "grant":
        assert api.get("/api/grants").json["grants"][0]["each"] == LONG
    else:
        assert at_rest(api, waiting)["result"] == LONG


def test_answer_is_refused_sooner_than_rounded(site, provider):
    provider.script(asks_for(("tip", {})))
    api = site.api()
    chat = api.ask()
    asking = calls_of(chat)[0]["id"]
    by_api = post(api, f"/api/calls/{asking}/answer", f'{{"values": {{"amount": {LONG}}}}}')
    by_form = site.signed_in().post(
        f"/chats/{chat['id']}/calls/{asking}/answer",
        data={"field-0": LONG, "number": 0},
        headers={"Accept": "application/json"},
    )
    for answer in (by_api, by_form):
        assert (answer.status_code, "would be rounded" in answer.text) == (422, True)

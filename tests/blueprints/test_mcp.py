"""Envoy as an MCP server, through the official clients."""

import asyncio
import html
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from sqlalchemy import update

from envoy_flask import (
    ToolError,
    tool,
)
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.call import Call
from tests.support.agents import agent_of
from tests.support.programs import absent, need
from tests.support.servers import ROOT
from tests.support.shop import at_rest, refund


@pytest.fixture
def site(make_site, shop, desk):
    @tool(access="read")
    def orders() -> list[int]:
        """List."""
        return [1, 2]

    @tool
    def tag(name: str) -> None:
        """Tag."""
        desk.runs.append(name)
        if name == "bad":
            raise ToolError("No such tag.")

    hidden = desk.slow(permit=lambda: False)
    return make_site(shop.refund(), orders, tag, hidden, config={"ENVOY_AGENT_WAIT_SECONDS": 0.5})


def rpc(agent, name, arguments, **more):
    params = {"name": name, "arguments": arguments} | more
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return agent.post("/mcp/test", json=body).json["result"]


def about(result):
    return result["_meta"]["envoy/call"]


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_python_client_lists_reads_waits_and_fetches(site, serve, shop, mode, version):
    url, progress = f"{serve(site)}/mcp/test", []

    async def note(*update):
        progress.append(update[2])

    async def talk():
        async with (
            httpx2.AsyncClient(headers=agent_of(site).headers) as http,
            Client(streamable_http_client(url, http_client=http), mode=mode) as client,
        ):
            assert client.protocol_version == version
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert list(tools) == ["refund", "orders", "tag", "envoy_get_outcome"]
            assert [tools[n].annotations.read_only_hint for n in ("refund", "orders")] == [
                False,
                True,
            ]
            assert not any(each.output_schema for each in tools.values())
            assert (await client.call_tool("orders")).structured_content == {"result": [1, 2]}

            pending = await client.call_tool(*refund(40), progress_callback=note)
            call = pending.meta["envoy/call"]
            assert (pending.is_error, call["status"], shop.paid) == (False, "pending", [])
            assert call["url"] in pending.content[0].text
            assert pending.content[0].text.startswith("Nothing has been done yet")
            assert pending.structured_content["envoy"]["message"] == pending.content[0].text
            assert call["url"] in progress[0]
            site.api().decide(call["id"], arguments=refund(30)[1])
            at_rest(site.api(), call)
            done = await client.call_tool("envoy_get_outcome", {"call_id": call["id"]})
            assert not done.is_error
            assert "A person changed the arguments" in done.content[0].text
            assert "A person changed the arguments" in done.structured_content["envoy"]["message"]

    asyncio.run(talk())


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_typescript_client(site, serve, mode, version):
    node = need("node", how="Install it: apt-get install npm")
    if not (ROOT / "node_modules/@modelcontextprotocol/client").exists():
        absent("The TypeScript client of MCP is not installed. With npm on the PATH, run: make axe")
    script, token = (
        Path(__file__).with_name("mcp_client.mjs"),
        agent_of(site).headers["Authorization"],
    )
    said = subprocess.run(
        [node, script, f"{serve(site)}/mcp/test", token, mode], capture_output=True, text=True
    )
    assert said.returncode == 0, said.stderr
    assert json.loads(said.stdout) == {
        "version": version,
        "tools": 4,
        "read": {"result": [1, 2]},
        "write": "pending",
        "progress": True,
    }


@pytest.mark.both_databases
def test_write_that_is_sent_again_is_the_first_call(site, desk):
    agent = agent_of(site, trusted=True)
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda _: about(rpc(agent, "tag", {"name": "red"})), range(6)))
    assert len({result["id"] for result in results}) == 1
    at_rest(agent, results[0])
    assert "repeats the earlier call" in rpc(agent, "tag", {"name": "red"})["content"][-1]["text"]
    assert desk.runs == ["red"]

    with site.rt.store.write() as session:
        session.execute(update(Call).values(finished_at=utc_now() - timedelta(minutes=11)))
    for who, name in [
        (agent, "red"),
        (agent_of(site, trusted=True), "red"),
        (agent, "bad"),
        (agent, "bad"),
    ]:
        at_rest(who, about(rpc(who, "tag", {"name": name})))
    assert desk.runs == ["red", "red", "red", "bad", "bad"]


def test_nothing_that_a_client_sends_approves_and_a_refusal_stands(site, shop):
    agent = agent_of(site, trusted=True)
    first = about(rpc(agent, *refund(40)))
    again = about(
        rpc(agent, *refund("40"), inputResponses={"ok": {"action": "accept"}}, approved=True)
    )
    assert (again["id"], again["status"]) == (first["id"], "pending")
    site.api().decide(first["id"], "decline")
    assert (about(rpc(agent, *refund(40)))["status"], shop.paid) == ("declined", [])
    assert "no such call" in str(rpc(agent_of(site), "envoy_get_outcome", {"call_id": first["id"]}))


def test_with_no_slot_a_waiting_call_answers_at_once(make_site, shop):
    site = make_site(
        shop.refund(), config={"ENVOY_MAX_SOCKETS": 0, "ENVOY_AGENT_WAIT_SECONDS": 3600}
    )
    assert about(rpc(agent_of(site), *refund(1)))["status"] == "pending"


@pytest.mark.parametrize(
    ("options", "status", "code"),
    [
        ({"data": "{"}, 400, -32700),
        ({"json": {"jsonrpc": "2.0", "id": 1, "method": "prompts/list"}}, 200, -32601),
        (
            {
                "json": {"jsonrpc": "2.0", "id": 1, "method": "ping"},
                "headers": {"MCP-Protocol-Version": "2030-01-01"},
            },
            400,
            -32022,
        ),
        (
            {
                "json": {
                    "jsonrpc": "2.0",
                    "id": 1,
                    "method": "tools/list",
                    "params": {"_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}},
                }
            },
            400,
            -32020,
        ),
    ],
)
def test_bad_request_gets_the_protocols_error(site, options, status, code):
    answer = agent_of(site).post("/mcp/test", **options)
    assert (answer.status_code, answer.json["error"]["code"]) == (status, code)


def test_only_an_agents_token_of_this_toolset_is_served(site):
    assert site.api().post("/mcp/test", json={}).status_code == 403
    assert agent_of(site).post("/mcp/basics", json={}).status_code == 403
    assert site.signed_in(None).post("/mcp/test", json={}).status_code == 401
    page = site.signed_in("admin").get("/toolsets/test").text
    config = json.loads(html.unescape(re.search(r"(?s)data-mcp-config>(.*?)</pre>", page)[1]))
    assert config["mcpServers"]["envoy-test"]["url"] == "http://localhost/assistant/mcp/test"

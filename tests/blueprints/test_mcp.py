"""Envoy as an MCP server, through the official clients."""

import asyncio
import base64
import html
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from sqlalchemy import update

from envoy_flask import (
    Note,
    Tool,
    ToolError,
    tool,
)
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.call import Call
from tests.support.agents import agent_of, request_of
from tests.support.programs import absent, need
from tests.support.servers import ROOT
from tests.support.shop import at_rest, refund

PATIENT = {"ENVOY_AGENT_WAIT_SECONDS": 30}


@pytest.fixture
def wait():
    """Short, since a call that needs a person takes all of it. A result may not be in by then."""
    return 0.5


@pytest.fixture
def site(make_site, shop, desk, wait):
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
    return make_site(shop.refund(), orders, tag, hidden, config={"ENVOY_AGENT_WAIT_SECONDS": wait})


def rpc(agent, name, arguments, **more):
    return agent.post("/mcp/test", json=request_of(name, arguments, **more)).json["result"]


def about(result):
    return result["_meta"]["envoy/call"]


@pytest.mark.parametrize("wait", [3])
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

            with pytest.raises(MCPError, match="no tool named 'café'"):
                await client.call_tool("café")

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


@pytest.mark.parametrize("wait", [3])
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


def told(result):
    """What the model learns, which is the same whichever part its client reads."""
    text = "\n\n".join(part["text"] for part in result["content"])
    assert result["structuredContent"]["envoy"]["message"] == text
    return text


def tagged(agent, name):
    return at_rest(agent, about(rpc(agent, "tag", {"name": name})))


def test_default_wait_ends_before_clients_give_up(make_site, shop):
    assert make_site(shop.refund()).rt.settings.agent_wait_seconds < 4


def test_slow_or_queued_write_is_not_done_and_no_error(make_site, desk):
    @tool(serial=True)
    def hold(number: int) -> None:
        """Hold."""
        desk.entered.set()
        desk.release.wait(60)
        desk.runs.append(number)

    agent = agent_of(make_site(hold, config={"ENVOY_AGENT_WAIT_SECONDS": 0.1}), trusted=True)
    first = about(rpc(agent, "hold", {"number": 1}))
    assert desk.entered.wait(10)
    running = rpc(agent, "envoy_get_outcome", {"call_id": first["id"]})
    queued, again = rpc(agent, "hold", {"number": 2}), rpc(agent, "hold", {"number": 1})
    desk.release.set()
    assert told(running).startswith("Not done yet")
    assert told(queued).startswith("Nothing has been done yet")
    assert "not made again" in told(again)
    for result in (running, queued, again):
        assert about(result)["url"] in told(result)
        assert not result["isError"]
    at_rest(agent, about(queued))
    assert desk.runs == [1, 2]


def test_closing_the_stream_leaves_the_call_waiting(site, serve, shop):
    agent, body = agent_of(site), request_of(*refund(40), _meta={"progressToken": 1})
    url = f"{serve(site)}/mcp/test"
    with httpx2.stream("POST", url, json=body, headers=agent.headers) as stream:
        news = next(line for line in stream.iter_lines() if "/approvals/" in line)
    call = {"id": re.search(r"/approvals/([\w-]+)", news)[1]}
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    assert agent.post("/mcp/test", json=cancel).status_code == 202
    site.api().decide(call["id"])
    assert (at_rest(agent, call)["status"], len(shop.paid)) == ("ok", 1)


@pytest.mark.parametrize(
    ("returned", "data"),
    [
        ({"code": "a-b"}, {"code": "a-b"}),
        ({"envoy": "its own"}, {"result": {"envoy": "its own"}}),
        ({"code": 5}, None),
    ],
)
def test_write_is_a_success_whatever_its_data(make_site, returned, data):
    output = {"type": "object", "properties": {"code": {"type": "string", "pattern": r"a\-b"}}}
    book = Tool.from_schema("book", "Book.", {}, lambda ctx, args: returned, output_schema=output)
    agent = agent_of(make_site(book, config=PATIENT), trusted=True)
    listed = agent.post("/mcp/test", json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    assert "outputSchema" not in listed.text
    result = rpc(agent, "book", {})
    assert not result["isError"]
    assert result["structuredContent"] == data if data else "do not repeat it" in told(result)


def test_write_repeated_after_another_asks_a_person_who_is_told_of_the_first(site, desk):
    agent = agent_of(site, trusted=True)
    first, _, third = (tagged(agent, name) for name in ("open", "closed", "open"))
    assert (third["status"], desk.runs) == ("pending", ["open", "closed"])
    assert (
        f"it ran (call {first['id']})"
        in site.signed_in("agent").get(f"/approvals/{third['id']}").text
    )
    resent = rpc(agent, "tag", {"name": "open"})
    assert about(resent)["id"] == third["id"]
    assert first["id"] in told(resent)
    site.api().decide(third["id"])
    assert at_rest(agent, third)["status"] == "ok"
    assert tagged(agent, "open")["id"] == third["id"]
    assert desk.runs == ["open", "closed", "open"]


@pytest.mark.parametrize(
    "declared", [{"serial": True}, {"preview": lambda ctx, args: [Note("info", "Tags it.")]}]
)
def test_repeat_asks_however_its_tool_starts_and_can_be_edited(make_site, desk, declared):
    @tool(**declared)
    def tag(name: str) -> None:
        """Tag."""
        desk.runs.append(name)

    site = make_site(tag, config={"ENVOY_AGENT_WAIT_SECONDS": 0.1})
    agent = agent_of(site, trusted=True)
    *_, third = (tagged(agent, name) for name in ("open", "closed", "open"))
    assert third["status"] == "pending"
    site.api().decide(third["id"], arguments={"name": "held"})
    assert (at_rest(agent, third)["status"], desk.runs) == ("ok", ["open", "closed", "held"])


def test_read_or_failed_write_between_leaves_a_resend_a_resend(site):
    agent = agent_of(site, trusted=True)
    first = tagged(agent, "red")
    tagged(agent, "bad")
    rpc(agent, "orders", {})
    assert tagged(agent, "red")["id"] == first["id"]


def test_denied_write_sent_again_is_a_new_call_that_forgets_no_earlier_run(make_site, desk):
    allowed = []

    @tool(permit=lambda: bool(allowed))
    def tag(name: str) -> None:
        """Tag."""
        desk.runs.append(name)

    agent = agent_of(make_site(tag, config={"ENVOY_AGENT_WAIT_SECONDS": 0.1}), trusted=True)
    assert tagged(agent, "open")["status"] == "denied"
    allowed.append(True)
    assert [tagged(agent, name)["status"] for name in ("open", "closed")] == ["ok", "ok"]
    allowed.clear()
    assert tagged(agent, "open")["status"] == "denied"
    allowed.append(True)
    assert (tagged(agent, "open")["status"], desk.runs) == ("pending", ["open", "closed"])


def test_idempotency_key_says_which_writes_are_one(site, desk):
    agent = agent_of(site, trusted=True)

    def send(key, name="red"):
        body, headers = request_of("tag", {"name": name}), key and {"Idempotency-Key": key}
        return agent.post("/mcp/test", json=body, headers=headers).json["result"]

    ids = [at_rest(agent, about(send(key)))["id"] for key in ("a", "a", "b", None)]
    assert ids[0] == ids[1] != ids[2] == ids[3]
    assert "used before" in told(send("a", "blue"))
    assert desk.runs == ["red", "red"]


def test_address_with_a_trailing_slash_is_served(site):
    answer = agent_of(site).post("/mcp/test/", json={"jsonrpc": "2.0", "id": 1, "method": "ping"})
    assert (answer.status_code, answer.json["result"]) == (200, {})


def test_null_for_an_optional_argument_that_allows_none_is_its_default(make_site):
    @dataclass
    class Line:
        count: int = 1

    @tool(access="read")
    def find(name: str, lines: list[Line], limit: int = 5, note: str | None = "x") -> list:
        """Find."""
        return [lines[0].count, limit, note]

    agent = agent_of(make_site(find, config=PATIENT))
    nulls = {"lines": [{"count": None}], "limit": None, "note": None}
    assert rpc(agent, "find", nulls | {"name": "a"})["structuredContent"] == {
        "result": [1, 5, None]
    }
    assert rpc(agent, "find", nulls | {"name": None})["isError"]
    choices = {"size": {"enum": ["s", "m"], "default": "s"}, "fit": {"enum": ["slim", None]}}
    pick = Tool.from_schema("pick", "Pick.", {"properties": choices})
    assert pick.validate({"size": None, "fit": None}) == {"size": "s", "fit": None}


def test_batch_is_served_in_the_revision_that_has_batches(site, desk):
    agent, note = agent_of(site, trusted=True), {"jsonrpc": "2.0", "method": "notifications/x"}
    red = [request_of("tag", {"name": "red"}, id) for id in (1, 2)]
    later = {"MCP-Protocol-Version": "2025-06-18"}
    start = {"jsonrpc": "2.0", "id": 1, "method": "initialize"}
    for batch, headers in [(red, later), ([], None), (red * 17, None), ([*red, start], None)]:
        refused = agent.post("/mcp/test", json=batch, headers=headers)
        assert (refused.status_code, refused.json["error"]["code"], desk.runs) == (400, -32600, [])
    assert agent.post("/mcp/test", json=[note]).status_code == 202

    answers = agent.post("/mcp/test", json=[*red, note, 7, request_of("nope", {}, 3)]).json
    assert [each["id"] for each in answers] == [1, 2, None, 3]
    assert [each["error"]["code"] for each in answers[2:]] == [-32600, -32602]
    at_rest(agent, about(answers[1]["result"]))
    assert desk.runs == ["red"]


@pytest.mark.parametrize(
    ("encoded", "code"),
    [(base64.b64encode(b"orders").decode(), None), ("dGFn", -32020), ("*", -32020)],
)
def test_name_header_in_base64_has_to_match_the_body(site, encoded, code):
    body = request_of("orders", {}, _meta={"io.modelcontextprotocol/protocolVersion": "2026-07-28"})
    headers = {
        "MCP-Protocol-Version": "2026-07-28",
        "Mcp-Method": "tools/call",
        "Mcp-Name": f"=?base64?{encoded}?=",
    }
    answer = agent_of(site).post("/mcp/test", json=body, headers=headers).json
    assert answer.get("error", {}).get("code") == code

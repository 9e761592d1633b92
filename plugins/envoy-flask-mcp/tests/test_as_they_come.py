"""Results, listings, refusals, questions and sign-in as real servers have them."""

import base64
import socket
import threading

import pytest
import uvicorn
from mcp import types
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import Context, MCPServer

from tests.support.chat_page import PNG
from tests.support.oauth_server import sign_in
from tests.support.waiting import until


def answer(plugin, **result):
    return plugin.call("stub__answer", {"result": result})


def test_text_and_structure_both_reach_the_model_and_nothing_twice(connect, stub):
    plugin, picture = connect({"stub": stub.entry}), base64.b64encode(PNG).decode()
    both = answer(
        plugin, content=[{"type": "text", "text": "2 tickets"}], structuredContent={"ids": [71, 72]}
    )
    assert [both.model_text.count(part) for part in ("2 tickets", "71")] == [1, 1]
    image = {"type": "image", "data": picture, "mimeType": "image/jpeg"}
    shown = answer(plugin, content=[image], structuredContent={"content": [image]})
    assert (shown.files[0].media_type, picture in shown.model_text) == ("image/png", False)


def test_one_bad_tool_never_takes_its_server_down(connect, stub):
    either = {"anyOf": [{"type": "object", "properties": {"a": {"pattern": r"^\p{L}$"}}}]}
    stub.offer(
        {"name": "either", "inputSchema": either},
        {"name": "bad", "inputSchema": 5},
        {"name": "slow", "execution": {"taskSupport": "required"}},
        {"name": "fine"},
    )
    plugin = connect({"stub": stub.entry})
    assert {"stub__either", "stub__fine"} <= plugin.tools.keys()
    assert ("stub__slow" in plugin.tools, "slow" in plugin.problems) == (False, True)


@pytest.mark.parametrize("status", [401, 403, 429])
def test_refusal_before_the_tool_ran_is_a_failure(connect, make_stub, status):
    refused = connect({"stub": make_stub("http").entry}).call("stub__echo", {"status": status})
    assert (refused.status, str(status) in refused.model_text) == ("failed", True)


def test_certificates_and_proxies_reach_a_stdio_server(connect, stub, monkeypatch):
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", "/etc/company.pem")
    assert "/etc/company.pem" in connect({"stub": stub.entry}).call("stub__environment").model_text


@pytest.fixture
def crm(oauth):
    """A server on the official SDK, which takes the tokens of `oauth` and asks questions."""
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"

    class Verifier:
        async def verify_token(self, token):
            return (
                AccessToken(token=token, client_id="c", scopes=[], resource=url)
                if token in oauth.access_tokens
                else None
            )

    server = MCPServer(
        "crm",
        token_verifier=Verifier(),
        auth=AuthSettings(
            issuer_url=oauth.url, resource_server_url=url, validate_token_resource=True
        ),
    )

    @server.tool()
    def delete(ctx: Context) -> str | types.InputRequiredResult:
        if ctx.input_responses:
            return f"Deleted: {ctx.input_responses['why'].content['reason']}"
        if not ctx.request_state:
            return types.InputRequiredResult(request_state="begun")
        schema = {"type": "object", "properties": {"reason": {"type": "string"}}}
        question = types.ElicitRequest(
            params=types.ElicitRequestFormParams(message="Why?", requested_schema=schema)
        )
        return types.InputRequiredResult(input_requests={"why": question})

    running = uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error"))
    threading.Thread(target=running.run, args=([listener],), daemon=True).start()
    until(lambda: running.started)
    yield url
    running.should_exit = True


def test_each_person_signs_in_and_answers_the_servers_question(make_worker, crm, oauth):
    worker = make_worker({"crm": {"url": crm, "envoy": {"oauth": True, "consent": "never"}}})
    first = worker.propose("crm__connect", toolset="mcp-crm")
    sign_in(oauth, worker.site.signed_in(), first["needs"]["key"])
    assert worker.outcome(first)["status"] == "ok"
    until(lambda: "crm__delete" in worker.tools)
    call = worker.propose("crm__delete", toolset="mcp-crm")
    assert (call["needs"]["message"], "crm" in call["needs"]["asker"]) == ("Why?", True)
    worker.api.post(f"/api/calls/{call['id']}/answer", json={"values": {"reason": "Spam"}})
    assert "Deleted: Spam" in str(worker.outcome(call)["result"])
    worker.api = worker.site.api("colleague")
    assert worker.propose("crm__connect", toolset="mcp-crm")["needs"]["kind"] == "credential"

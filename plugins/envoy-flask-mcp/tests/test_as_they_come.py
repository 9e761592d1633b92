"""Results, listings, refusals, questions and sign-in as real servers have them."""

import base64
import json
import socket
import threading

import pytest
import uvicorn
from envoy_flask_mcp.config import read_servers
from envoy_flask_mcp.signing_in import account_for
from mcp import types
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import Context, MCPServer

from envoy_flask import ToolError
from tests.support.chat_page import PNG
from tests.support.oauth_server import PASSING_FAULTS, form_encoded, sign_in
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


def signed_in(make_worker, crm, oauth, **sign_in_with):
    worker = make_worker({"crm": {"url": crm, "envoy": {"oauth": sign_in_with or True}}})
    first = worker.propose("crm__connect", toolset="mcp-crm")
    sign_in(oauth, worker.site.signed_in(), first["needs"]["key"])
    assert worker.api.get("/api/credentials").json["credentials"][0]["connected"]
    assert worker.outcome(first)["status"] == "ok"
    return lambda: worker.propose("crm__connect", toolset="mcp-crm")


@pytest.mark.parametrize(("place", "shape"), [("header", dict), ("form", form_encoded)])
def test_client_with_a_secret_signs_in_and_renews_a_rejected_token(
    make_worker, crm, oauth, place, shape
):
    oauth.secret, oauth.secret_in, oauth.reshape = "hush", place, shape
    call = signed_in(make_worker, crm, oauth, client_id="envoy", client_secret="hush")
    oauth.access_tokens.clear()
    assert (call()["status"], call()["status"], oauth.refreshes) == ("failed", "ok", 1)


def test_only_a_dead_grant_ends_a_connection(make_worker, crm, oauth):
    oauth.lifetime, oauth.rotates = 0.001, False
    call = signed_in(make_worker, crm, oauth)
    oauth.reshape = lambda tokens: tokens | {"refresh_token": None}
    for fault in PASSING_FAULTS:
        oauth.faults = [fault]
        assert "did not run" in str(call()["result"]), fault
    assert (call()["status"], call()["status"]) == ("ok", "ok")
    oauth.faults = [({"error": "invalid_grant"}, 400)]
    assert call()["needs"]["kind"] == "credential"


def configured(folder, url, **rules):
    path = folder / "servers.json"
    path.write_text(json.dumps({"mcpServers": {"crm": {"url": url, "envoy": rules}}}))
    return read_servers(path)[0][0]


def test_secret_stays_with_the_issuer_that_first_took_it(crm, oauth, tmp_path):
    oauth.secret = "hush"
    server = configured(tmp_path, crm, oauth={"client_id": "envoy", "client_secret": "hush"})
    account, back = account_for(server, tmp_path), f"{oauth.url}/back"
    begun = account.begin(None, back)
    account.finish(None, begun, oauth.callback_for(begun["url"]))
    assert account.issuer_file.read_text() == oauth.url
    account.issuer_file.write_text(f"{oauth.url}/earlier")
    with pytest.raises(ToolError, match="another authorization server"):
        account_for(server, tmp_path).begin(None, back)


def test_escaped_emoji_is_read_whole(tmp_path):
    server = configured(tmp_path, "https://crm.example/mcp", description="Bugs 🐛")
    assert server.entry.envoy.description == "Bugs 🐛"

"""A server's tools under Envoy's rules, and what comes of their answers."""

import base64
import json

import pytest
from envoy_flask_mcp.config import Entry, Server
from envoy_flask_mcp.results import as_result
from mcp import types

from envoy_flask import File
from tests.support.waiting import until


def text(words):
    return {"type": "text", "text": words}


def test_tool_asks_and_writes_whatever_the_server_claims(make_worker, stub):
    entry = stub.entry | {"autoApprove": ["echo"]}
    worker = make_worker({"stub": entry})
    assert worker.propose("stub__echo", read_only=True)["status"] == "denied"
    call = worker.propose("stub__echo", {"n": 1})
    assert (call["status"], stub.calls) == ("pending", [])

    call = worker.outcome(worker.approve(call))
    assert (call["status"], call["result"], stub.calls) == ("ok", '{"n": 1}', ["echo"])


def test_file_sets_rules_for_a_server_and_for_each_tool(make_worker, stub):
    tools = {"echo": {"access": "read"}, "stall": {"consent": "always"}, "die": {"roles": ["x"]}}
    rules = {"consent": "never", "tools": tools | {"typo": {}}}
    worker = make_worker({"stub": stub.entry | {"envoy": rules}})
    assert worker.propose("stub__echo", read_only=True)["status"] == "ok"
    assert worker.propose("stub__stall")["status"] == "pending"
    assert worker.propose("stub__die")["status"] == "denied"
    assert "rules for 'typo'" in worker.problems


def test_tool_with_an_illegal_name_is_called_by_its_own(connect, stub):
    plugin = connect({"stub": stub.entry})
    [name] = [name for name in plugin.tools if "files" in name]
    assert plugin.call(name).status == "ok"
    assert stub.calls == ["files.read"]


def test_unsound_tool_costs_only_itself(connect, stub):
    remote = {"type": "object", "properties": {"a": {"$ref": "elsewhere.json"}}}
    twice = {"name": "twice"}
    stub.offer({"name": "good"}, {"name": "bad", "inputSchema": remote}, twice, twice)
    plugin = connect({"stub": stub.entry})
    assert [name for name in plugin.tools if name.startswith("stub")] == ["stub__good"]
    assert "'bad' of server 'stub' is left out" in plugin.problems
    assert "more than once" in plugin.problems


def test_new_tools_appear_without_a_restart(connect, stub):
    plugin = connect({"stub": stub.entry}, check_seconds=0.05)
    stub.offer({"name": "new"})
    until(lambda: "stub__new" in plugin.tools)
    assert "stub__echo" not in plugin.tools


def test_approved_call_is_not_sent_to_a_tool_that_has_changed(connect, stub):
    plugin = connect({"stub": stub.entry})
    stub.offer({"name": "echo", "inputSchema": {"type": "object", "required": ["all"]}})
    assert plugin.call("stub__echo").status == "failed"
    assert not stub.calls


def test_child_gets_only_its_own_secrets_and_they_reach_no_model(connect, stub, monkeypatch):
    for name in ("ENVOY_SECRET_KEY", "ANTHROPIC_API_KEY", "DATABASE_URL"):
        monkeypatch.setenv(name, "marker-of-the-server")
    monkeypatch.setenv("ITS_OWN", "its-own-secret")
    plugin = connect({"stub": stub.entry | {"env": {"API_KEY": "${ITS_OWN}"}}})
    result = plugin.call("stub__environment").result
    assert "marker-of-the-server" not in result
    assert json.loads(result)["API_KEY"] == "[hidden]"


@pytest.mark.parametrize(
    ("answer", "status", "words"),
    [
        ({"result": {"content": [text("No page")], "isError": True}}, "failed", "No page"),
        ({"result": {"content": [], "isError": True}}, "failed", "gave no reason"),
        ({"result": {"content": [], "structuredContent": {"error": "a log"}}}, "ok", "a log"),
        ({"error": {"code": -32602, "message": "Bad date"}}, "failed", "Bad date"),
        ({"error": {"code": -32603, "message": "Disk full"}}, "unknown", "Disk full"),
        ({"result": {"content": "nonsense"}}, "unknown", "may or may not have acted"),
    ],
)
def test_each_answer_gets_a_true_badge(connect, stub, answer, status, words):
    call = connect({"stub": stub.entry}).call("stub__answer", answer)
    assert (call.status, stub.calls) == (status, ["answer"])
    assert words in json.dumps(call.result)


def test_inline_content_becomes_files_and_a_link_stays_text(tmp_path):
    data = base64.b64encode(b"bytes").decode()
    content = [
        {"type": "image", "data": data, "mimeType": "image/png"},
        {"type": "audio", "data": "?", "mimeType": "audio/mpeg"},
        {"type": "resource", "resource": {"uri": "file:///a/b.bin", "blob": data}},
        {"type": "resource", "resource": {"uri": "file:///a/c.txt", "text": "Words"}},
        {"type": "resource_link", "uri": "https://example.com/d", "name": "d"},
    ]
    server = Server("stub", Entry(command="x"), tmp_path, frozenset())
    result = as_result(server, types.CallToolResult.model_validate({"content": content}))
    assert result.files == [File(b"bytes", name="image.png"), File(b"bytes", name="b.bin")]
    assert result.value.splitlines() == [
        "[audio.mp3 was left out, as it is not valid base64]",
        "[file:///a/c.txt]",
        "Words",
        "[A link to d, not fetched: https://example.com/d]",
    ]

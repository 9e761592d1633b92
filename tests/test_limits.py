"""Each limit at its default, against a worker that the kernel allows little memory and CPU."""

import json
import resource
import sys
from itertools import chain, repeat

import psutil
import pytest

from tests.support.host import calls_of
from tests.support.provider_server import ProviderServer, Reply
from tests.support.servers import Server

MB = 1024 * 1024
SPARE_MEMORY = 300 * MB
SPARE_CPU_SECONDS = 15

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Capping a process needs Linux")


@pytest.fixture(scope="module")
def _server(tmp_path_factory):
    patience = {"ENVOY_PROVIDER_TIMEOUT_SECONDS": 2, "ENVOY_PROVIDER_RETRIES": 0}
    folder, app = tmp_path_factory.mktemp("limits"), "tests.support.bulky_app:app"
    with ProviderServer() as provider, Server(folder, app, env=provider.env | patience) as server:
        server.provider = provider
        server.me = server.api(server.add_user("agent"))
        server.me.ask(toolset="bulk")
        yield server


@pytest.fixture
def server(_server):
    """Past a cap, the worker gets a MemoryError or is killed."""
    _server.provider.reset()
    (pid,) = _server.worker_pids
    worker = psutil.Process(pid)
    caps = {
        resource.RLIMIT_DATA: worker.memory_info().data + SPARE_MEMORY,
        resource.RLIMIT_CPU: int(sum(worker.cpu_times()[:2])) + SPARE_CPU_SECONDS,
    }
    for kind, cap in caps.items():
        worker.rlimit(kind, (cap, worker.rlimit(kind)[1]))
    yield _server
    assert _server.me.get("/healthz").status_code == 200
    assert _server.worker_pids == [pid]
    assert "MemoryError" not in _server.log


def answered_with(server, *replies):
    server.provider.script(*replies)
    return server.me.ask(toolset="bulk")


@pytest.mark.parametrize(
    ("body", "status", "setting"),
    [
        (json.dumps({"text": "x" * 200_001}), 413, "ENVOY_MAX_MESSAGE_CHARS"),
        (json.dumps({"text": "x" * 2 * MB}), 413, "ENVOY_MAX_BODY_BYTES"),
        ('{"text":' + "[" * MB, 422, "ENVOY_MAX_JSON_DEPTH"),
    ],
    ids=["message", "body", "nesting"],
)
def test_request_past_a_limit_is_refused_by_name(server, body, status, setting):
    path = f"/api/chats/{server.me.new_chat(toolset='bulk')}/messages"
    answer = server.me.post(path, content=body, headers={"Content-Type": "application/json"})
    assert answer.status_code == status
    assert setting in answer.json["error"]


def test_large_attachment_is_refused_by_name(server):
    path = f"/chats/{server.me.new_chat(toolset='bulk')}/messages"
    files = {"files": ("notes.txt", b"x" * (20 * MB + 1))}
    answer = server.me.post(path, files=files, headers={"Accept": "application/json"})
    assert answer.status_code == 413
    assert answer.json["error"] == "notes.txt is over 20,971,520 bytes."


def test_too_many_calls_are_refused_by_name_and_none_runs(server):
    chat = answered_with(server, Reply(calls=[("fill", {"characters": 1})] * 1000))
    (call,) = calls_of(chat)
    assert call["status"] == "failed"
    assert "ENVOY_MAX_CALLS_PER_STEP" in call["result"]["error"]


def test_deeply_nested_arguments_fail_the_call(server):
    nested = '{"characters":' + "[" * 100_000 + "]" * 100_000 + "}"
    (call,) = calls_of(answered_with(server, Reply(calls=[("fill", nested)])))
    assert call["status"] == "failed"
    assert "64" in call["result"]["error"]


def test_huge_result_is_cut_for_the_database_and_for_the_model(server):
    (call,) = calls_of(answered_with(server, Reply(calls=[("fill", {"characters": 30 * MB})])))
    (told,) = map(str, server.provider.requests[-1].results)
    assert call["status"] == "ok"
    assert len(json.dumps(call["result"])) < 1.01 * MB
    assert len(told) < 20_500
    assert "head" in told
    assert "tail" in told


def test_silent_provider_is_given_up_on(server):
    chat = answered_with(server, Reply(["Begun", " never"], pause_after=1))
    assert "ENVOY_PROVIDER_TIMEOUT_SECONDS" in chat["messages"][-1]["error"]


def test_endless_reply_is_cut_off_by_name(server):
    def event(kind, **fields):
        return f"data: {json.dumps({'type': kind, 'index': 0, **fields})}\n\n".encode()

    start = event("content_block_start", content_block={"type": "text", "text": ""})
    more = event("content_block_delta", delta={"type": "text_delta", "text": "on and on " * 10})
    chat = answered_with(server, Reply(raw=chain([start], repeat(more * 100))))
    assert "ENVOY_MAX_REPLY_CHARS" in chat["messages"][-1]["error"]


@pytest.mark.parametrize("unit", [" ", "[a](", "*a _", "> ", "`a``", "|-", "- \n "])
def test_markdown_that_is_slow_to_parse_is_shown(server, unit):
    text = "# a" + unit * (199_000 // len(unit)) + " the end"
    chat = server.me.ask(text, toolset="bulk")
    assert "the end" in server.me.get(f"/chats/{chat['id']}").text


def test_failed_sign_ins_are_refused_by_name(server):
    browser = server.client()
    browser.take_csrf_token("/sign-in")
    wrong = {"name": "agent", "password": "not the password"}
    *tries, last = (browser.post("/sign-in", data=wrong) for _ in range(11))
    assert all(answer.status_code != 429 for answer in tries)
    assert last.status_code == 429
    assert "ENVOY_MAX_FAILED_SIGN_INS" in last.text

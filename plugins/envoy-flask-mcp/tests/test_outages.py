"""Servers that are slow to start, down, silent, or gone in the middle of a call."""

import psutil
import pytest

from tests.support.waiting import until


def test_call_that_is_cut_off_is_unknown_and_never_sent_again(make_worker, either_stub):
    worker = make_worker({"stub": either_stub.entry})
    call = worker.run("stub__die")
    assert call["status"] == "unknown"
    assert "cut off" in call["result"]["error"]

    either_stub.revive()
    assert worker.run("stub__echo")["status"] == "ok"
    assert either_stub.calls == ["die", "echo"]


def test_failure_to_resume_an_answer_is_not_taken_for_a_call_never_sent(connect, make_stub):
    stub = make_stub("http")
    call = connect({"stub": stub.entry}).call("stub__die", {"streaming": True})
    assert (call.status, stub.calls) == ("unknown", ["die"])


def test_cut_off_call_of_a_tool_that_only_reads_has_failed(connect, stub):
    plugin = connect({"stub": stub.entry | {"envoy": {"access": "read"}}})
    assert plugin.call("stub__die").status == "failed"


def test_call_that_is_never_answered_is_unknown(connect, either_stub):
    either_stub.set("stall")
    plugin = connect({"stub": either_stub.entry | {"envoy": {"timeout": 0.5}}})
    call = plugin.call("stub__stall")
    either_stub.clear("stall")
    assert call.status == "unknown"
    assert "did not answer within 0.5 seconds" in call.result["error"]


def test_server_that_died_before_the_call_fails_it_and_is_reconnected(connect, either_stub):
    plugin = connect({"stub": either_stub.entry})
    either_stub.kill()
    call = plugin.call("stub__echo")
    assert call.status == "failed"
    assert "did not run" in call.result["error"]
    assert "Server 'stub' is down" in plugin.problems

    either_stub.revive()
    until(lambda: not plugin.problems)
    assert not either_stub.calls


def test_restart_between_calls_goes_unnoticed(connect, either_stub):
    plugin = connect({"stub": either_stub.entry})
    either_stub.kill()
    either_stub.revive()
    assert plugin.call("stub__echo").status == "ok"
    assert either_stub.calls == ["echo"]


def test_fresh_worker_waits_for_the_server_of_an_approved_call(make_worker, stub):
    first = make_worker({"stub": stub.entry})
    call = first.propose("stub__echo")
    first.close()

    stub.clear("pid")
    fresh = make_worker({"stub": stub.entry})
    assert not (stub.folder / "pid").exists()
    assert fresh.outcome(fresh.approve(call))["status"] == "ok"


def test_fresh_worker_fails_an_approved_call_whose_server_is_down(make_worker, stub):
    first = make_worker({"stub": stub.entry})
    call = first.propose("stub__echo")
    first.close()

    stub.set("refuse")
    fresh = make_worker({"stub": stub.entry})
    assert fresh.outcome(fresh.approve(call))["status"] == "failed"


def test_hanging_server_delays_nothing_else(make_worker, make_stub, either_stub):
    either_stub.set("hang")
    servers = {"slow": either_stub.entry, "stub": make_stub().entry}
    worker = make_worker(servers, connect_seconds=600)
    assert worker.run("stub__echo")["status"] == "ok"
    assert worker.api.ask(toolset="basics")["state"] == "idle"
    assert "is still connecting" in worker.site.signed_in("operator").get("/plugins").text

    either_stub.clear("hang")
    until(lambda: "slow__echo" in worker.tools)


def test_server_that_falls_silent_is_noticed_and_gets_no_call(connect, make_stub):
    stub = make_stub("http")
    plugin = connect({"stub": stub.entry}, connect_seconds=1, check_seconds=0.05)
    until(lambda: "stub__echo" in plugin.tools)
    stub.set("hang")
    until(lambda: "did not answer" in plugin.problems)
    assert plugin.call("stub__echo").status == "failed"
    stub.clear("hang")
    until(lambda: not plugin.problems)
    assert not stub.calls


def test_stop_lets_a_sent_call_finish(make_worker, stub):
    stub.set("stall")
    worker = make_worker({"stub": stub.entry}, check_seconds=0.01)
    call = worker.approve(worker.propose("stub__stall"))
    until(lambda: stub.calls)
    worker.api.post(f"/api/chats/{call['chat']}/stop")
    stub.clear("stall")
    assert worker.outcome(call)["status"] == "ok"


def test_stop_holds_back_a_call_that_waits_for_its_server(make_worker, stub):
    worker = make_worker({"stub": stub.entry}, connect_seconds=600)
    call = worker.propose("stub__echo")
    stub.set("hang")
    worker.approve(call)
    until(lambda: '"running"' in worker.api.get(f"/api/chats/{call['chat']}").text)
    worker.api.post(f"/api/chats/{call['chat']}/stop")
    assert "before it was sent" in worker.outcome(call)["result"]["error"]
    stub.clear("hang")
    assert not stub.calls


@pytest.mark.parametrize(
    ("transport", "change", "words"),
    [
        ("stdio", {"command": "no-such-program"}, "No such file or directory: no-such-program"),
        ("stdio", {"env": {"API_KEY": "marker-key"}}, "last wrote: The key [hidden] has expired"),
        ("http", {"headers": {"Authorization": "Bearer marker-key"}}, "HTTP status 401"),
    ],
)
def test_problem_names_the_cause(connect, make_stub, caplog, capfd, transport, change, words):
    stub = make_stub(transport)
    stub.set("refuse")
    plugin = connect({"stub": stub.entry | change})
    assert words in plugin.problems
    assert "marker-key" not in plugin.problems + caplog.text + capfd.readouterr().err


def test_closing_ends_the_servers_that_envoy_started(connect, stub):
    connect({"stub": stub.entry}).close()
    assert not psutil.pid_exists(stub.pid)

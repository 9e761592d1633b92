"""Who may run a command, and what the card says came of it."""

import uuid

import psutil
import pytest

from tests.support.host import calls_of
from tests.support.waiting import until


def running(marker):
    return [p for p in psutil.process_iter(["cmdline"]) if marker in (p.info["cmdline"] or ())]


def test_command_waits_for_approval_and_a_declined_one_never_runs(shell, files):
    [call] = shell.propose("touch made")
    assert call["status"] == "pending"
    shell.api.decide(call["id"], "decline")
    assert shell.finish()["status"] == "declined"
    assert not files("made")


def test_shell_is_for_operators_unless_configured(shell_site, terminal):
    assert terminal(shell_site(), "admin").propose("true")[0]["status"] == "denied"
    site = shell_site(roles="support, finance")
    assert terminal(site, "agent").propose("true")[0]["status"] == "pending"
    assert terminal(site, "operator").propose("true")[0]["status"] == "denied"


def test_result_has_the_output_and_the_exit_code(either_site, terminal):
    shell = terminal(either_site())
    call = shell.run("echo out; echo err >&2; cat")
    assert (call["status"], call["result"]["exit_code"]) == ("ok", 0)
    assert call["result"]["output"] == "out\nerr\n"

    call = shell.run("echo before; exit 3")
    assert (call["status"], call["result"]["exit_code"]) == ("failed", 3)
    assert call["result"]["output"] == "before\n"


def test_syntax_error_fails_and_leaves_the_shell_usable(shell):
    call = shell.run("echo 'open")
    assert (call["status"], call["result"]["exit_code"]) == ("failed", 2)
    assert shell.output("echo fine") == "fine\n"


@pytest.mark.parametrize("command", ["", "echo a\0b"])
def test_impossible_command_is_refused_before_anyone_is_asked(shell_site, terminal, command):
    [call] = terminal(shell_site()).propose(command)
    assert (call["status"], call["result"]["type"]) == ("failed", "invalid")


def test_long_or_binary_output_keeps_its_ends(shell):
    output = shell.output(r"echo first; head -c 5000000 /dev/zero | tr '\0' x; printf '\0\377last'")
    assert output.startswith("first\n")
    assert output.endswith("last")
    assert "4,984,012 bytes left out" in output
    assert len(output) < 16_100


def test_timeout_kills_every_process_and_says_it_may_have_partly_run(either_site, terminal):
    marker = uuid.uuid4().hex
    shell = terminal(either_site(timeout_seconds=1))
    call = shell.run(f"echo begun; trap '' TERM; (exec -a {marker} sleep 100) & sleep 100")
    assert call["status"] == "unknown"
    assert "limit of 1 seconds, and may have partly run" in call["result"]["error"]
    assert "begun" in call["result"]["error"]
    until(lambda: not running(marker))


def test_stop_kills_the_command_and_says_it_may_have_partly_run(shell, files):
    marker = uuid.uuid4().hex
    shell.start(f"touch half; exec -a {marker} sleep 100")
    until(lambda: running(marker))
    shell.api.post(f"/api/chats/{shell.chat_id}/stop")
    call = until(lambda: (last := shell.finish())["status"] != "running" and last)
    assert call["status"] == "unknown"
    assert "was stopped, and may have partly run" in call["result"]["error"]
    assert files("half")
    until(lambda: not running(marker))


def test_background_process_ends_with_its_command(either_site, terminal):
    marker = uuid.uuid4().hex
    shell = terminal(either_site())
    assert shell.output(f"(exec -a {marker} sleep 100) & echo done") == "done\n"
    until(lambda: not running(marker))


def test_commands_of_one_step_run_in_order_however_they_are_approved(shell):
    calls = shell.propose("mkdir a; cd a; export N=1", "export N=${N}2", 'echo "$PWD $N"')
    for call in reversed(calls):
        shell.api.decide(call["id"])
    calls = calls_of(shell.api.wait(shell.chat_id, "idle"))
    assert calls[-1]["result"]["output"] == "/workspace/a 12\n"

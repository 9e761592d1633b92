"""What comes of a command."""

import uuid

import psutil
import pytest

from envoy_flask import Invalid, ToolContext
from tests.support.waiting import until


def running(marker):
    return [p for p in psutil.process_iter(["cmdline"]) if marker in (p.info["cmdline"] or ())]


def test_result_has_the_output_and_the_exit_code(either_shell):
    shell = either_shell()
    call = shell.run("echo out; echo err >&2; cat")
    assert (call.status, call.result["exit_code"]) == ("ok", 0)
    assert call.result["output"] == "out\nerr\n"

    call = shell.run("echo before; exit 3")
    assert (call.status, call.result["exit_code"]) == ("failed", 3)
    assert call.result["output"] == "before\n"


def test_syntax_error_fails_and_leaves_the_shell_usable(shell):
    call = shell.run("echo 'open")
    assert (call.status, call.result["exit_code"]) == ("failed", 2)
    assert shell.output("echo fine") == "fine\n"


@pytest.mark.parametrize("command", ["", "echo a\0b"])
def test_impossible_command_is_refused_before_anyone_is_asked(make_shell, command):
    with pytest.raises(Invalid):
        make_shell().registry.inventory().tools["shell"].validate({"command": command})


def test_long_or_binary_output_keeps_its_ends(shell):
    output = shell.output(r"echo first; head -c 5000000 /dev/zero | tr '\0' x; printf '\0\377last'")
    assert output.startswith("first\n")
    assert output.endswith("last")
    assert "4,984,012 bytes left out" in output
    assert len(output) < 16_100


def test_timeout_kills_every_process_and_says_it_may_have_partly_run(either_shell):
    marker = uuid.uuid4().hex
    shell = either_shell(timeout_seconds=1)
    call = shell.run(f"echo begun; trap '' TERM; (exec -a {marker} sleep 100) & sleep 100")
    assert call.status == "unknown"
    assert "limit of 1 seconds, and may have partly run" in call.result["error"]
    assert "begun" in call.result["error"]
    until(lambda: not running(marker))


def test_background_process_ends_with_its_command(either_shell):
    marker = uuid.uuid4().hex
    shell = either_shell()
    assert shell.output(f"(exec -a {marker} sleep 100) & echo done") == "done\n"
    until(lambda: not running(marker))


def test_latest_line_shows_while_it_runs_and_stop_kills_it(either_shell):
    marker, lines = uuid.uuid4().hex, []

    def report(line):
        lines.append(line)
        shell.ctx.stop.set()

    shell = either_shell()
    shell.ctx = ToolContext(owner="north", chat_id="chat", report=report)
    call = shell.run(f"printf 'one\\ntwo\\n'; exec -a {marker} sleep 100")
    assert (call.status, lines) == ("unknown", ["two"])
    until(lambda: not running(marker))

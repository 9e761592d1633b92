"""Follows docs/tutorial.md from its own text, in an empty folder.

Only the first block is left out, as it downloads packages: the environment made here sees those
that the suite already has.
"""

import os
import re
import signal
import site
import socket
import subprocess
import venv
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from tests.support.programs import free_port
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
BLOCKS = re.findall(
    r"(?:to the (end|top) of `(.+?)`:\n\n)?```(\w+)\n((?s:.*?))```",
    (ROOT / "docs/tutorial.md").read_text(encoding="utf-8"),
)
PROGRAMS = {"pip": "-m pip", "pytest": "-m pytest", "flask": "-m flask"}


def activated_environment(folder, port):
    home = folder / ".venv"
    venv.create(home, symlinks=True)
    (packages,) = home.glob("lib/*/site-packages")
    lines = [f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages()]
    (packages / "suite.pth").write_text("".join(lines))
    programs = PROGRAMS | {"envoy-flask": "-c 'from envoy_flask.app import main; main()'"}
    for name, arguments in programs.items():
        (home / "bin" / name).write_text(f'#!/bin/sh\nexec python {arguments} "$@"\n')
        (home / "bin" / name).chmod(0o755)
    return os.environ | {
        "PATH": f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "ENVOY": str(ROOT),
        "ENVOY_PLUGINS": "basics,acme",
        "FLASK_RUN_PORT": str(port),
        "PIP_NO_INDEX": "1",
        # pip reads this one backwards: 0 builds with the hatchling that is installed.
        "PIP_NO_BUILD_ISOLATION": "0",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }


@contextmanager
def serving(command, folder, env, port):
    def is_up():
        assert server.poll() is None, "The example application ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(["sh", "-ec", command], cwd=folder, env=env, process_group=0) as server:
        try:
            until(is_up, "the example application", timeout=90)
            yield
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGKILL)


def test_tutorial_ends_with_a_new_tool_approved_in_the_side_panel(tmp_path, new_page):
    port = free_port()
    env = activated_environment(tmp_path, port)
    _download, *steps, (*_, serve), (*_, message) = BLOCKS
    printed = ""
    for where, path, language, code in steps:
        if language == "sh":
            done = subprocess.run(
                ["sh", "-ec", code], cwd=tmp_path, env=env, capture_output=True, text=True
            )
            assert done.returncode == 0, f"{code}\n{done.stdout}{done.stderr}"
            printed += done.stdout
        else:
            before = (tmp_path / path).read_text()
            (tmp_path / path).write_text(code + before if where == "top" else before + code)
    assert "4 passed" in printed

    def send_as(name):
        page = new_page()
        page.goto(f"http://127.0.0.1:{port}")
        page.get_by_label("Name").fill(name)
        page.get_by_label("Password").fill(re.search(r"Password: (\S+)", printed)[1])
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("button", name="Assistant").click()
        panel = page.frame_locator("envoy-panel iframe")
        panel.get_by_role("textbox", name="Message").fill(message.strip())
        panel.get_by_role("button", name="Send").click()
        return panel

    with serving(serve, tmp_path, env, port):
        panel = send_as("north-agent")
        summary = panel.get_by_text("Send a 10% voucher to Customer 12", exact=True)
        expect(summary.filter(visible=True)).to_have_count(1)
        panel.get_by_role("button", name="Approve:").click()
        expect(panel.locator(".call-status")).to_have_text("ok")
        expect(send_as("north-finance").locator(".call-status")).to_have_text("denied")

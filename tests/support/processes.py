"""Processes to kill and pause, and tools whose runs can be seen from outside them."""

import os
import signal
import sys
from contextlib import suppress

from envoy_flask import ToolContext, tool
from tests.support import forks
from tests.support.waiting import until

APP = "tests.support.process_app"
WORKER = ("flask", "--app", APP, "envoy", "worker")
LIGHT_MODEL = {"ENVOY_MODELS": "openai-chat:model-large"}
"""Its protocol needs no SDK, which would take each new process seconds to import."""


class Till:
    """Each tool notes its run in a file, and then waits for `release`."""

    def __init__(self, folder):
        self._journal, self._released = folder / "journal", folder / "released"
        self._journal.touch()

    @property
    def runs(self):
        return self._journal.read_text().split()

    def release(self):
        self._released.touch()

    def tools(self):
        def run(ctx: ToolContext) -> dict:
            """Run until released."""
            with self._journal.open("a") as journal:
                journal.write(f"{ctx.tool_name}\n")
            until(self._released.exists, timeout=120)
            return {"pid": os.getpid()}

        return [
            tool(run, name="look", access="read"),
            tool(run, name="pay"),
            tool(run, name="refund", consent="always"),
        ]


class Child:
    """`python -m COMMAND`, in a process group of its own."""

    def __init__(self, command, env, cwd, log, cold):
        self._log = log
        command = [sys.executable, "-m", *command]
        self.process = forks.start(command, cwd=cwd, env=env, log=log, cold=cold)

    @property
    def log(self):
        return self._log.read_text()

    def kill(self):
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

"""Real processes that start quickly, as forks of one that has already imported Envoy."""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.support.preloaded"])


def start(command, *, cwd, env, log, cold):
    """`command` is `python -m ...`, as a `Fork`, unless it is `cold`. It appends to `log`."""
    with log.open("a") as output:
        if not cold:
            return Fork(command[2:], cwd=cwd, env=env, log=log)
        return subprocess.Popen(
            command, cwd=cwd, env=env, stdout=output, stderr=output, process_group=0
        )


class Fork:
    """`python -m ARGUMENTS` in a process group of its own. It is used as a `Popen` is.

    It runs no `atexit` handlers, so a test of how a process starts or ends needs a `Popen`.
    """

    def __init__(self, arguments, *, cwd, env, log):
        self._process = _context.Process(target=_run, args=(arguments, cwd, env, log))
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def send_signal(self, number):
        os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def wait(self, timeout=None):
        self._process.join(timeout)
        assert self.returncode is not None, f"The process still runs after {timeout} s"
        return self.returncode


def _run(arguments, cwd, env, log):
    os.setpgid(0, 0)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    with log.open("a") as output:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output.fileno(), stream.fileno())
            stream.reconfigure(line_buffering=True)
    sys.argv[:] = arguments
    runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)

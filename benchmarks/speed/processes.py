"""Starting the processes that are measured, on a core of their own, and reading what they use."""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parent.parent.parent
CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, HARNESS_CORE = CORES[0], CORES[-1]


class Tree:
    """A process and its descendants."""

    def __init__(self, pid: int) -> None:
        self.root = psutil.Process(pid)

    @property
    def members(self) -> list[psutil.Process]:
        return [self.root, *self.root.children(recursive=True)]

    def cpu_seconds(self) -> float:
        total = 0.0
        for process in self.members:
            with suppress(psutil.NoSuchProcess):
                used = process.cpu_times()
                total += used.user + used.system + used.children_user + used.children_system
        return total

    def megabytes(self) -> float:
        """Resident memory, with a page that several processes share counted once."""
        return float(sum(process.memory_full_info().pss for process in self.members)) / 1e6


@contextmanager
def on_server_core() -> Iterator[None]:
    """Processes that are started meanwhile stay there."""
    os.sched_setaffinity(0, {SERVER_CORE})
    try:
        yield
    finally:
        os.sched_setaffinity(0, {HARNESS_CORE})


def bare_env(code: Path, folder: Path) -> dict[str, str]:
    """Nothing is inherited, so no key, proxy or telemetry setting of this shell."""
    return {"PATH": os.defpath, "HOME": str(folder), "PYTHONPATH": f"{code}{os.pathsep}{folder}"}


@contextmanager
def running(command: Sequence[str], folder: Path, env: Mapping[str, str]) -> Iterator[Tree]:
    with (folder / "log").open("a") as log, on_server_core():
        process = subprocess.Popen(
            command, cwd=folder, env=env, stdout=log, stderr=log, process_group=0
        )
    try:
        yield Tree(process.pid)
    except Exception as error:
        error.add_note(f"The server's log ends:\n{(folder / 'log').read_text()[-2000:]}")
        raise
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

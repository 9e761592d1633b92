"""Running a process group to its end, or ending it, while keeping a bounded part of its output."""

import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from envoy_flask import ToolContext, ToolError

POLL_SECONDS = 0.05
PROGRESS_SECONDS = 1
DRAIN_SECONDS = 2

Interruption = Literal["timeout", "stop"]


class Clipped:
    """The start and the end of a stream, however long it is."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._head = self._tail = b""
        self._total = 0

    def add(self, chunk: bytes) -> None:
        room = self._half - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:])[-self._half :]
        self._total += len(chunk)

    @property
    def kept(self) -> bytes:
        return self._head + self._tail

    @property
    def left_out(self) -> int:
        return self._total - len(self._head) - len(self._tail)

    @property
    def text(self) -> str:
        cut = f"\n[{self.left_out:,} bytes left out]\n" if self.left_out else ""
        return (self._head + cut.encode() + self._tail).decode(errors="replace")


@dataclass(frozen=True)
class Ended:
    exit_code: int
    """Negative if a signal ended the process."""
    interruption: Interruption | None


def run(
    ctx: ToolContext,
    argv: Sequence[str],
    *,
    folder: Path,
    given: bytes,
    output: Clipped,
    report: Clipped,
    seconds: float,
) -> Ended:
    """Run `argv` with an empty environment. Its last argument is the descriptor for `report`."""
    with ExitStack() as stack:
        stdin = stack.enter_context(tempfile.TemporaryFile())
        stdin.write(given)
        stdin.seek(0)
        selector = stack.enter_context(selectors.DefaultSelector())
        with ExitStack() as writers:

            def pipe_to(sink: Clipped) -> int:
                reader, writer = os.pipe()
                stack.callback(os.close, reader)
                writers.callback(os.close, writer)
                selector.register(reader, selectors.EVENT_READ, sink)
                return writer

            output_pipe, report_pipe = pipe_to(output), pipe_to(report)
            try:
                process = subprocess.Popen(
                    [*argv, str(report_pipe)],
                    cwd=folder,
                    env={},
                    stdin=stdin,
                    stdout=output_pipe,
                    stderr=output_pipe,
                    pass_fds=[report_pipe],
                    start_new_session=True,
                )
            except OSError as error:
                raise ToolError(f"The command could not start: {error.strerror}.") from None
        try:
            interruption = _watch(ctx, process, selector, seconds, _progress(ctx, output))
        finally:
            # Also after a normal end, for what was left running in the background.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        deadline = time.monotonic() + DRAIN_SECONDS
        while selector.get_map() and time.monotonic() < deadline:
            _read(selector)
    # It may have ended by itself just before the signal.
    return Ended(process.returncode, interruption if process.returncode < 0 else None)


def _watch(
    ctx: ToolContext,
    process: subprocess.Popen[bytes],
    selector: selectors.BaseSelector,
    seconds: float,
    show_progress: Callable[[], None],
) -> Interruption | None:
    deadline = time.monotonic() + seconds
    while process.poll() is None:
        if ctx.cancelled:
            return "stop"
        if time.monotonic() > deadline:
            return "timeout"
        if selector.get_map():
            _read(selector)
        else:
            with suppress(subprocess.TimeoutExpired):
                process.wait(POLL_SECONDS)
        show_progress()
    return None


def _read(selector: selectors.BaseSelector) -> None:
    for key, _ in selector.select(POLL_SECONDS):
        if chunk := os.read(key.fd, 65536):
            key.data.add(chunk)
        else:
            selector.unregister(key.fd)


def _progress(ctx: ToolContext, output: Clipped) -> Callable[[], None]:
    """A function that shows the latest line of output in the card, when that is due."""
    shown, due = "", time.monotonic() + PROGRESS_SECONDS

    def show() -> None:
        nonlocal shown, due
        if time.monotonic() < due:
            return
        due = time.monotonic() + PROGRESS_SECONDS
        lines = output.text.strip().splitlines()
        if lines and lines[-1] != shown:
            shown = lines[-1]
            ctx.progress(shown[:200])

    return show

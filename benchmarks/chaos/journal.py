"""A file that the tools and the model append to, whichever process runs them."""

import json
import os
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class JournalEntry:
    event: Literal["entered", "returned", "refused", "previewed"]
    tool: str
    """A tool's name, or `model`."""
    intent: str
    """What the person asked for. It stays the same if Envoy makes a second call for it."""
    run: str
    call_id: str
    amount: int
    """For a preview: the price that it read."""
    group: int
    """The process group that wrote the line."""
    at: float


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._path.touch()
        self._offset = 0
        self.lines: list[JournalEntry] = []

    def write(self, line: JournalEntry) -> None:
        # One write to a file that is open for appending lands whole, even if SIGKILL follows.
        file = os.open(self._path, os.O_WRONLY | os.O_APPEND)
        os.write(file, json.dumps(asdict(line)).encode() + b"\n")
        os.close(file)

    def read_on(self) -> list[JournalEntry]:
        """The lines that are new since the last read."""
        with self._path.open("rb") as file:
            file.seek(self._offset)
            whole = file.read().rpartition(b"\n")[0]
        self._offset += len(whole) + bool(whole)
        new = [JournalEntry(**json.loads(line)) for line in whole.splitlines()]
        self.lines += new
        return new

    def next_line(self, patience: float) -> JournalEntry | None:
        self.read_on()
        give_up = time.monotonic() + patience
        while time.monotonic() < give_up:
            if new := self.read_on():
                return new[-1]
            time.sleep(0.01)
        return None

    def in_flight(self, groups: set[int]) -> list[JournalEntry]:
        """The runs that these process groups have entered and not left."""
        self.read_on()
        latest = {line.run: line for line in self.lines if line.group in groups}
        return [line for line in latest.values() if line.event == "entered"]

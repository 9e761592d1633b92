"""What a server last listed for each person who signed in. Processes share it as files."""

import hashlib
import json
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from envoy_flask_mcp.listing import Listing

Person = tuple[str, str]
"""An owner and a user's id."""


class _Stored(BaseModel):
    person: Person
    listing: Listing


class OwnLists:
    def __init__(self, folder: Path, changed: Callable[[], None]) -> None:
        self.by_person: dict[Person, Listing] = {}
        """Replaced and never changed, so any thread may read it."""
        self._folder, self._changed = folder, changed
        self._read: dict[Path, tuple[int, int]] = {}
        self._folder_changed_at = 0
        self._lock = threading.Lock()

    def remember(self, person: Person, listing: Listing) -> None:
        with self._lock:
            if self.by_person.get(person) == listing:
                return
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft = self._path(person).with_suffix(f".{os.getpid()}")
            stored = _Stored(person=person, listing=listing)
            draft.write_text(stored.model_dump_json(by_alias=True), "utf-8")
            draft.replace(self._path(person))
            self._show(person, listing)

    def catch_up(self) -> None:
        """As `recall`, at the cost of one `stat` if no process has written since."""
        with suppress(OSError):
            if self._folder.stat().st_mtime_ns != self._folder_changed_at:
                self.recall()

    def recall(self) -> None:
        with self._lock, suppress(OSError):
            changed_at = self._folder.stat().st_mtime_ns
            for path in self._folder.glob("*.json"):
                # A damaged file is written anew at its person's next call.
                with suppress(OSError, ValueError):
                    self._load(path)
            self._drop_forgotten()
            self._folder_changed_at = changed_at

    def _path(self, person: Person) -> Path:
        owner, user_id = person
        return self._folder / f"{_hashed(user_id)}-{_hashed(owner)}.json"

    def _drop_forgotten(self) -> None:
        kept = {who: listing for who, listing in self.by_person.items() if self._path(who).exists()}
        if len(kept) < len(self.by_person):
            self.by_person = kept
            self._changed()

    def _load(self, path: Path) -> None:
        status = path.stat()
        if self._read.get(path) != (version := (status.st_ino, status.st_mtime_ns)):
            stored = _Stored.model_validate_json(path.read_bytes())
            self._read[path] = version
            self._show(stored.person, stored.listing)

    def _show(self, person: Person, listing: Listing) -> None:
        if self.by_person.get(person) != listing:
            self.by_person = self.by_person | {person: listing}
            self._changed()


def forget(folder: Path, user_id: str) -> None:
    """Delete a person's lists, also those of servers that the file no longer names."""
    for path in folder.glob(f"*/{_hashed(user_id)}-*"):
        path.unlink(missing_ok=True)


def _hashed(text: str) -> str:
    return hashlib.sha256(json.dumps(text).encode()).hexdigest()

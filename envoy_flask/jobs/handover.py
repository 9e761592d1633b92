"""Passing a claim to the thread that was started for it, once its transaction has ended."""

import threading
from typing import Generic, Self, TypeVar

T = TypeVar("T")


class Handover(Generic[T]):
    """Enter it around the transaction, and set `claimed` inside that."""

    def __init__(self) -> None:
        self.claimed: T | None = None
        self._is_committed = False
        self._ended = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._is_committed = error is None
        self._ended.set()

    def receive(self) -> T | None:
        """Waits for the block's end. None if nothing was claimed, or if the block raised."""
        self._ended.wait()
        return self.claimed if self._is_committed else None

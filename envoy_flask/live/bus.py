"""Pub/sub for hints that something changed. Listeners also poll, so a lost one only delays."""

from collections.abc import Callable

from envoy_flask.db.transactions import Topic

Listener = Callable[[Topic, str], None]


class Bus:
    """Delivers within this process. `jobs.scaled` subclasses it to reach other processes."""

    delayed = False
    """Whether hints and jobs are known not to be getting through."""

    def __init__(self) -> None:
        self._listeners: list[Listener] = []
        self.shown_chats: Callable[[], set[str]] = set
        """Returns the ids of the chats that are open in this process, whose drafts it needs."""

    def listen(self, listener: Listener) -> None:
        """`listener` runs on the publisher's thread, so it may only set a flag or wake another."""
        self._listeners.append(listener)

    def publish(self, topic: Topic, key: str) -> None:
        for listener in self._listeners:
            listener(topic, key)

    def start(self) -> None:
        """Called in each process, after the fork."""

    def close(self) -> None:
        """Called as the process ends."""

"""Hints that something changed. One that is lost only delays: listeners also poll the database."""

from collections.abc import Callable

from envoy_flask.db.transactions import Topic

Listener = Callable[[Topic, str], None]


class Bus:
    """Reaches this process alone. A subclass carries hints further."""

    delayed = False
    """Whether hints and jobs are known not to be getting through."""

    def __init__(self) -> None:
        self._listeners: list[Listener] = []
        self.shown_chats: Callable[[], set[str]] = set
        """The ids of those whose drafts this process needs."""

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

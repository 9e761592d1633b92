"""Telling plugins of events, in order and on a thread of its own, so that none delays a turn."""

import logging
import queue
from collections.abc import Iterable
from typing import TYPE_CHECKING

from envoy_flask.events import Event

if TYPE_CHECKING:
    from envoy_flask.runtime import Runtime

log = logging.getLogger(__name__)

_BACKLOG = 10_000


class Observers:
    def __init__(self, rt: "Runtime") -> None:
        self._rt = rt
        self._events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()

    def tell(self, events: Iterable[Event]) -> None:
        for event in events:
            if self._events.qsize() < _BACKLOG:
                self._events.put(event)
            else:
                log.warning("chat=%s %s dropped: an observer is stuck", event.chat_id, event.type)

    def close(self) -> None:
        self._events.put(None)

    def tell_forever(self) -> None:
        while event := self._events.get():
            try:
                if any("envoy_event" in plugin.hooks for plugin in self._rt.registry.plugins):
                    disabled = self._rt.catalog.disabled_plugins(event.owner)
                    self._rt.registry.announce(event, disabled)
            except Exception:
                log.exception("chat=%s %s was not announced", event.chat_id, event.type)

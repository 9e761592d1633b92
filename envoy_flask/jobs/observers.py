"""Telling plugins of events, in order and on a thread of its own, so that none delays a turn."""

import logging
import queue
from collections.abc import Sequence

from envoy_flask.catalog import Catalog
from envoy_flask.events import Event

log = logging.getLogger(__name__)

_BACKLOG = 10_000


class Observers:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._registry = catalog, catalog.registry
        self._events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self._has_thread = False

    def exist(self) -> bool:
        # A plugin's hooks are known once it is registered.
        return any("envoy_event" in plugin.hooks for plugin in self._registry.known)

    def tell(self, events: Sequence[Event]) -> None:
        if not (events and self.exist()):
            return
        for event in events:
            if not self._has_thread:
                # Deliver at once: this is a CLI process, which may exit at any moment.
                self._announce(event)
            elif self._events.qsize() < _BACKLOG:
                self._events.put(event)
            else:
                log.warning("chat=%s %s dropped: an observer is stuck", event.chat_id, event.type)

    def close(self) -> None:
        self._events.put(None)

    def tell_forever(self) -> None:
        self._has_thread = True
        while event := self._events.get():
            self._announce(event)

    def _announce(self, event: Event) -> None:
        try:
            self._registry.announce(event, self._catalog.disabled_plugins(event.owner))
        except Exception:
            log.exception("chat=%s %s was not announced", event.chat_id, event.type)

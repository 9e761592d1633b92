"""One app's servers. Each process connects to them for itself, at first use."""

import os
import time
from collections.abc import Callable, Collection
from pathlib import Path

from envoy_flask import Tool, Toolset
from envoy_flask_mcp import names
from envoy_flask_mcp.config import McpSettings, read_servers
from envoy_flask_mcp.link import Link
from envoy_flask_mcp.offer import Offer


class Servers:
    """Only `wait_for` and `close` ever wait for a server."""

    def __init__(self) -> None:
        self._started_in: int | None = None
        self._offers: dict[Link, Offer] = {}
        self._file_problems: list[str] = []
        self._connected_by = 0.0

    def start(self, settings: McpSettings, changed: Callable[[], None], folder: Path) -> None:
        if self._started_in == os.getpid():
            return
        self._started_in = os.getpid()
        servers, self._file_problems = read_servers(settings.config)
        self._connected_by = time.monotonic() + settings.connect_seconds
        links = [Link(server, settings, changed, folder) for server in servers]
        self._offers = {link: Offer(link) for link in links}

    def tools(self) -> list[Tool]:
        self._offers = {
            link: offer if offer.listing is link.listing else Offer(link)
            for link, offer in self._offers.items()
        }
        return [tool for offer in self._offers.values() for tool in offer.tools]

    def toolsets(self) -> list[Toolset]:
        return [offer.toolset for offer in self._offers.values()]

    def wait_for(self, wanted: Collection[str] | None) -> None:
        """Wait for the first attempt to reach the servers that these names belong to."""
        for link in self._offers:
            if not link.tried.is_set() and (wanted is None or _has_any(link, wanted)):
                link.tried.wait(self._connected_by - time.monotonic())

    def problems(self) -> list[str]:
        found = list(self._file_problems)
        for link, offer in self._offers.items():
            subject = f"Server {link.server.name!r}"
            if not link.tried.is_set():
                late = time.monotonic() >= self._connected_by
                found.append(f"{subject} {'does not answer' if late else 'is still connecting'}.")
            elif fault := link.fault:
                said = f" It last wrote: {link.last_words}" if link.last_words else ""
                found.append(f"{subject} is down: {fault}. Envoy keeps trying to connect.{said}")
            found += map(link.server.redact, offer.problems)
        return found

    def close(self) -> None:
        """End the connections, and the processes that were started for them."""
        if self._started_in != os.getpid():
            return
        links, self._offers = list(self._offers), {}
        # All are told first, so that those which are slow to end take their time together.
        for link in links:
            link.stop()
        for link in links:
            link.join()


def _has_any(link: Link, wanted: Collection[str]) -> bool:
    key, prefix = names.toolset_key(link.server.name), names.tool_prefix(link.server.name)
    return any(name == key or name.startswith(prefix) for name in wanted)

"""One app's servers. Each process connects to them for itself, at first use."""

import os
import time
from collections.abc import Callable, Collection
from pathlib import Path

from envoy_flask import Tool, Toolset
from envoy_flask_mcp import names
from envoy_flask_mcp.config import McpSettings, read_servers
from envoy_flask_mcp.link import Link
from envoy_flask_mcp.listing import Listing
from envoy_flask_mcp.offer import Offer
from envoy_flask_mcp.own_lists import Person

Offers = dict[Person | None, Offer]
"""What one server offers each person, and under None anyone."""


class Servers:
    """Only `wait_for` and `close` ever wait for a server."""

    def __init__(self) -> None:
        self._started_in: int | None = None
        self._offers: dict[Link, Offers] = {}
        self._file_problems: list[str] = []
        self._connected_by = 0.0

    def start(self, settings: McpSettings, changed: Callable[[], None], folder: Path) -> None:
        if self._started_in == os.getpid():
            return
        self._started_in = os.getpid()
        servers, self._file_problems = read_servers(settings.config)
        self._connected_by = time.monotonic() + settings.connect_seconds
        links = [Link(server, settings, changed, folder) for server in servers]
        self._offers = {link: {} for link in links}

    def tools(self) -> list[Tool]:
        self._offers = {link: _renewed(link, offers) for link, offers in self._offers.items()}
        return [tool for offers in self._offers.values() for tool in _tools_of(offers)]

    def toolsets(self) -> list[Toolset]:
        return [_toolset(link, _tools_of(offers)) for link, offers in self._offers.items()]

    def wait_for(self, wanted: Collection[str] | None) -> None:
        """Wait for the first attempt to reach the servers that these names belong to."""
        for link in self._offers:
            if wanted is None or _has_any(link, wanted):
                link.tried.wait(self._connected_by - time.monotonic())
                if link.account:
                    link.own_lists.catch_up()

    def recall_own_lists(self) -> None:
        for link in self._offers:
            link.own_lists.recall()

    def problems(self) -> list[str]:
        found = list(self._file_problems)
        for link, offers in self._offers.items():
            subject = f"Server {link.server.name!r}"
            if not link.tried.is_set():
                late = time.monotonic() >= self._connected_by
                found.append(f"{subject} {'does not answer' if late else 'is still connecting'}.")
            elif fault := link.fault:
                said = f" It last wrote: {link.last_words}" if link.last_words else ""
                found.append(f"{subject} is down: {fault}. Envoy keeps trying to connect.{said}")
            for offer in offers.values():
                found += map(link.server.redact, offer.problems)
            found += _stray_rules(link, offers)
        return list(dict.fromkeys(found))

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


def _renewed(link: Link, offers: Offers) -> Offers:
    listings: dict[Person | None, Listing] = {None: link.listing}
    listings.update(link.own_lists.by_person.items())
    return {
        person: offers[person]
        if person in offers and offers[person].listing is listing
        else Offer(link, listing, person)
        for person, listing in listings.items()
    }


def _tools_of(offers: Offers) -> list[Tool]:
    return [tool for offer in offers.values() for tool in offer.tools]


def _toolset(link: Link, tools: list[Tool]) -> Toolset:
    # The server's own instructions stay out of the system prompt.
    server, description = link.server.name, link.server.entry.envoy.description
    return Toolset(
        names.toolset_key(server),
        description=description or f"You can use the tools of the MCP server {server}.",
        tools=list(dict.fromkeys(tool.name for tool in tools)),
    )


def _stray_rules(link: Link, offers: Offers) -> list[str]:
    listed: set[str] = set()
    for offer in offers.values():
        listed.update((tool.name for tool in offer.listing.tools), offer.listing.left_out)
    return [
        f"The file has rules for {name!r}, but server {link.server.name!r} has no such tool. "
        "Use the name that the server gives it, without a prefix."
        for name in sorted(link.server.entry.named_tools - listed)
        if listed
    ]


def _has_any(link: Link, wanted: Collection[str]) -> bool:
    key, prefix = names.toolset_key(link.server.name), names.tool_prefix(link.server.name)
    return any(name == key or name.startswith(prefix) for name in wanted)

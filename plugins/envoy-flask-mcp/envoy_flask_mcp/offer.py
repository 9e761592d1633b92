"""What one server offers, as Envoy's tools under the file's rules."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

from mcp import types

from envoy_flask import Result, Tool, ToolContext
from envoy_flask_mcp import calling, names
from envoy_flask_mcp.config import ToolRules
from envoy_flask_mcp.link import Link
from envoy_flask_mcp.listing import MAX_TOOLS, Listing
from envoy_flask_mcp.own_lists import Person
from envoy_flask_mcp.results import as_result

# Our own deadlines come first, as they know whether the call was sent.
GRACE_SECONDS = 15


class Offer:
    """One listing, for anyone or for one person. A tool that is unsound costs only itself."""

    def __init__(self, link: Link, listing: Listing, person: Person | None) -> None:
        self.listing = listing
        self.tools: list[Tool] = []
        server, entry = link.server.name, link.server.entry
        counts = Counter(listed.name for listed in listing.tools)
        left_out = dict(listing.left_out)
        strays = sorted(entry.named_tools - counts.keys() - left_out.keys())
        for name, listed in {listed.name: listed for listed in listing.tools[:MAX_TOOLS]}.items():
            if not entry.offers(name):
                continue
            try:
                if counts[name] > 1:
                    raise ValueError("The server lists it more than once.")
                if name not in entry.envoy.tools and (stray := _misspelt(server, name, strays)):
                    raise ValueError(
                        f"The file names {stray!r}, which may mean it. Correct that name, "
                        f"or give {name!r} an entry of its own in `envoy.tools`."
                    )
                self.tools.append(_tool(link, listed, person))
            except (ValueError, RecursionError) as error:
                left_out[name] = str(error)
        if link.account and person is None and "connect" not in counts:
            self.tools.append(_connecting_tool(link))

        self.problems = [
            f"Tool {name!r} of server {server!r} is left out. {why}"
            for name, why in left_out.items()
            if entry.offers(name)
        ]
        if len(listing.tools) > MAX_TOOLS:
            self.problems.append(f"Only the first {MAX_TOOLS:,} tools of {server!r} are offered.")


def _misspelt(server: str, tool: str, strays: Iterable[str]) -> str | None:
    """The name in the file that matches no tool, and was probably meant for this one."""

    def bare(name: str) -> str:
        return re.sub(r"[\W_]", "", name.removeprefix(names.tool_prefix(server)).lower())

    for stray in strays:
        is_alike = difflib.SequenceMatcher(None, bare(stray), bare(tool)).ratio() >= 0.75
        if is_alike or stray == names.tool_name(server, tool) or fnmatchcase(tool, stray):
            return stray
    return None


def _connecting_tool(link: Link) -> Tool:
    """How a person gets their own list of tools, and brings it up to date."""
    server, roles = link.server.name, link.server.entry.envoy.roles

    async def decline(*_: Any) -> types.ElicitResult:
        return types.ElicitResult(action="decline")

    async def count_tools(ctx: ToolContext) -> int:
        async with calling.as_person(ctx, link, decline) as (_, listing):
            return len(listing)

    return Tool.from_schema(
        names.tool_name(server, "connect"),
        f"Have the user sign in with {server}. Call this if you have no other tools of {server}.",
        {"properties": {}},
        lambda ctx, args: f"Connected. It has {link.portal.call(count_tools, ctx)} tools.",
        access="read",
        permit=(lambda ctx: not roles.isdisjoint(ctx.roles)) if roles else None,
        credential=link.account,
    )


def _tool(link: Link, listed: types.Tool, person: Person | None) -> Tool:
    server = link.server
    rules = server.entry.envoy.of_tool(listed.name)
    roles = rules.roles
    # An argument that is named for the whole server holds only for the tools that have it.
    own = server.entry.envoy.tools.get(listed.name, ToolRules()).model_fields_set
    known = listed.input_schema.get("properties", {})
    is_grantable = "grantable" in own or rules.grantable is True or rules.grantable in known

    def run(ctx: ToolContext, args: dict[str, Any]) -> Result[Any]:
        return as_result(server, calling.Call(ctx, link, listed, rules.timeout).run(args))

    return Tool.from_schema(
        names.tool_name(server.name, listed.name),
        server.redact(listed.description or listed.title or ""),
        listed.input_schema,
        run,
        access=rules.access,
        consent=rules.consent,
        permit=(lambda ctx: not roles.isdisjoint(ctx.roles)) if roles else None,
        grantable=is_grantable and rules.grantable,
        returns=rules.returns,
        sends=rules.access == "read" if rules.sends is None else rules.sends,
        targets=[name for name in rules.targets if "targets" in own or name in known],
        credential=link.account,
        server=server.name,
        pinned=rules.pinned,
        listed_for=person,
        timeout=calling.longest_wait(link) + rules.timeout + GRACE_SECONDS,
    )

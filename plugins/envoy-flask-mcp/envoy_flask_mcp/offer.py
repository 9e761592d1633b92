"""What one server offers, as Envoy's tools under the file's rules."""

from collections import Counter
from typing import Any

from mcp import types

from envoy_flask import Result, Tool, ToolContext, Toolset
from envoy_flask_mcp import calling, names
from envoy_flask_mcp.config import ToolRules
from envoy_flask_mcp.link import Link
from envoy_flask_mcp.listing import MAX_TOOLS
from envoy_flask_mcp.results import as_result

# Our own deadlines come first, as they know whether the call was sent.
GRACE_SECONDS = 15


class Offer:
    """Made from the link's listing as it is now. A tool that is unsound costs only itself."""

    def __init__(self, link: Link) -> None:
        self.listing = link.listing
        self.tools: list[Tool] = []
        self.problems: list[str] = []
        server, rules = link.server.name, link.server.entry.envoy
        counts = Counter(listed.name for listed in self.listing)
        for name, listed in {listed.name: listed for listed in self.listing[:MAX_TOOLS]}.items():
            try:
                if counts[name] > 1:
                    raise ValueError("The server lists it more than once.")
                self.tools.append(_tool(link, listed))
            except (ValueError, RecursionError) as error:
                self.problems.append(f"Tool {name!r} of server {server!r} is left out. {error}")
        self.problems += [
            f"Tool {name!r} of server {server!r} is left out. {why}"
            for name, why in link.left_out.items()
        ]
        if link.lists_for_people_only and "connect" not in counts:
            self.tools.append(_connecting_tool(link))
        if len(self.listing) > MAX_TOOLS:
            self.problems.append(f"Only the first {MAX_TOOLS:,} tools of {server!r} are offered.")
        self.problems += [
            f"The file has rules for {name!r}, but server {server!r} has no such tool. "
            "Use the name that the server gives it, without a prefix."
            for name in rules.tools
            if counts and name not in counts and name not in link.left_out
        ]
        # The server's own instructions stay out of the system prompt.
        self.toolset = Toolset(
            names.toolset_key(server),
            description=rules.description or f"You can use the tools of the MCP server {server}.",
            tools=[tool.name for tool in self.tools],
        )


def _connecting_tool(link: Link) -> Tool:
    """The way in to a server that lists its tools only to someone who is signed in."""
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


def _tool(link: Link, listed: types.Tool) -> Tool:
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
        sends=rules.sends,
        targets=[name for name in rules.targets if "targets" in own or name in known],
        credential=link.account,
        server=server.name,
        pinned=rules.pinned or server.entry.pinned,
        timeout=calling.longest_wait(link) + rules.timeout + GRACE_SECONDS,
    )

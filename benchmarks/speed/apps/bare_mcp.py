"""The same read as Envoy's, on the official SDK's server, with no gate and no record."""

import sys

from mcp.server.mcpserver import MCPServer

server = MCPServer("bare", log_level="ERROR")


@server.tool(name="lookup_0")
def lookup(order_id: int, fields: list[str], note: str = "") -> dict[str, int]:
    """Look up some fields of an order by its number."""
    return {"order_id": order_id}


server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))

"""Each toolset as an MCP server, for agents' tokens."""

from envoy_flask.blueprints.mcp import server

BLUEPRINTS = [server.bp]

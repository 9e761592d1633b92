"""Each toolset as an MCP server, for agents' tokens."""

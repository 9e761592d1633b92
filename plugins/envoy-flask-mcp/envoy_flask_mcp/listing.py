"""Reading a server's list of tools, so that an unsound tool costs only itself."""

from collections.abc import Awaitable, Callable
from typing import Any

from mcp import Client, types
from pydantic import BaseModel

MAX_TOOLS = 1000
_MAX_PAGES = 1000


class Listing(BaseModel):
    tools: list[types.Tool] = []
    left_out: dict[str, str] = {}
    """Why, by the tool's name."""


class Mender:
    """Middleware for the SDK's client, which would refuse the whole list for one tool in it."""

    def __init__(self) -> None:
        self._left_out: dict[str, str] = {}

    async def __call__(
        self, message: Any, call_next: Callable[[Any], Awaitable[dict[str, Any]]]
    ) -> dict[str, Any]:
        result = await call_next(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        sound = []
        for tool in result["tools"]:
            try:
                sound.append(_mended(tool))
            except ValueError as error:
                name = tool.get("name") if isinstance(tool, dict) else None
                self._left_out[str(name)[:100]] = str(error)
        return result | {"tools": sound}

    async def list_tools(self, client: Client) -> Listing:
        """An empty cursor is a cursor like any other, until it comes a second time."""
        self._left_out = {}
        page = await client.list_tools()
        tools, seen = list(page.tools), set[str]()
        while (cursor := page.next_cursor) is not None and cursor not in seen:
            if len(tools) > MAX_TOOLS or len(seen) >= _MAX_PAGES:
                break
            seen.add(cursor)
            page = await client.list_tools(cursor=cursor)
            # Some servers end their list with an empty cursor, and take that for the first page.
            tools += [tool for tool in page.tools if cursor or tool not in tools]
        return Listing(tools=tools, left_out=self._left_out)


def _mended(tool: Any) -> dict[str, Any]:
    """Only what Envoy uses of it."""
    if not isinstance(tool, dict) or not isinstance(tool.get("name"), str):
        raise ValueError("It has no name.")
    execution = tool.get("execution")
    if isinstance(execution, dict) and execution.get("taskSupport") == "required":
        raise ValueError("It runs only as a task, which Envoy does not support.")
    schema = tool.get("inputSchema") or {}
    if not isinstance(schema, dict) or schema.get("type", "object") not in ("object", ["object"]):
        raise ValueError("Its input schema does not describe an object.")
    schema = {key: value for key, value in schema.items() if value is not None} | {"type": "object"}
    properties, required = schema.get("properties", {}), schema.get("required", [])
    if not (
        isinstance(properties, dict)
        and all(isinstance(each, dict | bool) for each in properties.values())
        and isinstance(required, list)
        and all(isinstance(each, str) for each in [*required, schema.get("$schema", "")])
    ):
        raise ValueError("Its input schema is not valid JSON Schema.")
    if properties:
        spelt: dict[bool, Any] = {True: {}, False: {"not": {}}}
        schema["properties"] = {
            k: spelt[v] if isinstance(v, bool) else v for k, v in properties.items()
        }
    words = {
        key: tool[key] for key in ("name", "title", "description") if isinstance(tool.get(key), str)
    }
    return words | {"inputSchema": schema}

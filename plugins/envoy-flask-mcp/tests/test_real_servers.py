"""Servers that others wrote: the SDK's own over HTTP, and a published one over stdio."""

import importlib.util
import socket
import sys
import threading

import pytest
import uvicorn
from mcp.server.mcpserver import Context, MCPServer

from envoy_flask import Invalid
from tests.support.programs import absent
from tests.support.waiting import until


@pytest.fixture
def sdk_server():
    server = MCPServer("sums", log_level="WARNING")

    @server.tool()
    async def add(a: int, ctx: Context, b: int = 2) -> int:
        """Add two numbers."""
        await ctx.report_progress(1, 2, "Adding")
        return a + b

    config = uvicorn.Config(server.streamable_http_app(), log_config=None)
    http = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=http.run, args=([listener],))
        thread.start()
        until(lambda: http.started)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        http.should_exit = True
        thread.join()


def test_sdk_server_over_streamable_http(sdk_server, connect):
    plugin = connect({"sums": {"type": "http", "url": sdk_server}})
    with pytest.raises(Invalid):
        plugin.call("sums__add", {"a": "one"})

    lines = []
    call = plugin.call("sums__add", {"a": 1}, report=lines.append)
    assert (call.status, call.result) == ("ok", {"text": "3", "data": {"result": 3}})
    assert lines == ["Adding"]


def test_published_time_server(make_worker):
    if not importlib.util.find_spec("mcp_server_time"):
        absent("mcp-server-time is not installed. Run `pip install mcp-server-time`.")
    entry = {"command": sys.executable, "args": ["-m", "mcp_server_time", "--local-timezone=UTC"]}
    worker = make_worker({"time": entry})
    zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
    call = worker.run("time__convert_time", zones | {"time": "12:00"}, toolset="mcp-time")
    assert call["status"] == "ok"
    assert "T21:00:00+09:00" in str(call["result"])

    call = worker.run("time__get_current_time", {"timezone": "No/Where"}, toolset="mcp-time")
    assert call["status"] == "failed"

"""The tools of MCP servers, each server as the toolset `mcp-<server>`."""

import atexit
import os
from collections.abc import Callable, Collection
from pathlib import Path

from flask import Flask

from envoy_flask import Tool, Toolset, hookimpl
from envoy_flask_mcp import own_lists
from envoy_flask_mcp.config import McpSettings
from envoy_flask_mcp.servers import Servers


@hookimpl
def envoy_settings(app: Flask) -> type[McpSettings]:
    servers = app.extensions["envoy_mcp"] = Servers()
    # Exit handlers run last to first. Registered this early, it runs after calls have drained.
    atexit.register(servers.close)
    return McpSettings


@hookimpl
def envoy_tools(app: Flask, settings: McpSettings, changed: Callable[[], None]) -> list[Tool]:
    _servers(app).start(settings, changed, _folder(app))
    return _servers(app).tools()


@hookimpl
def envoy_toolsets(app: Flask) -> list[Toolset]:
    return _servers(app).toolsets()


@hookimpl
def envoy_wait(app: Flask, names: Collection[str] | None) -> None:
    _servers(app).wait_for(names)


@hookimpl
def envoy_problems(app: Flask) -> list[str]:
    return _servers(app).problems()


@hookimpl
def envoy_forget(app: Flask, user_id: str) -> None:
    own_lists.forget(_folder(app), user_id)
    _servers(app).recall_own_lists()


def _folder(app: Flask) -> Path:
    data = app.config.get("ENVOY_DATA_DIR") or os.environ.get("ENVOY_DATA_DIR")
    return Path(data or app.instance_path, "mcp")


def _servers(app: Flask) -> Servers:
    servers: Servers = app.extensions["envoy_mcp"]
    return servers

"""The standalone app with the toolset `bulk`, whose tool returns as much as it is asked for."""

import sys

from envoy_flask import Toolset, hookimpl, tool
from envoy_flask.app import create_app


@tool(access="read")
def fill(characters: int) -> str:
    """Return this much text."""
    return "head" + "x" * characters + "tail"


@hookimpl
def envoy_tools():
    return [fill]


@hookimpl
def envoy_toolsets():
    return [Toolset("bulk", tools=[fill])]


app = create_app()
app.extensions["envoy"].registry.add("bulk", sys.modules[__name__])

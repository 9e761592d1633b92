"""Envoy's plugin: the toolset `usual`, and `tools-N` for each N in BENCH_TOOLSETS."""

import os
import time
from functools import cache

from envoy_flask import Tool, Toolset, hookimpl, tool

_SIZES = [int(size) for size in os.environ.get("BENCH_TOOLSETS", "").split()]
_USUAL = 3


@tool(consent="always")
def stamp() -> dict[str, float]:
    """Say when this call started, by a clock that all processes share."""
    return {"started": time.monotonic()}


@tool(access="read")
def today() -> str:
    """Say what day it is."""
    return time.strftime("%A")


def _lookup(number: int) -> Tool:
    @tool(name=f"lookup_{number}", access="read", permit=lambda ctx: "admin" in ctx.roles)
    def lookup(order_id: int, fields: list[str], note: str = "") -> dict[str, int]:
        """Look up some fields of an order by its number."""
        return {"order_id": order_id}

    return lookup


@cache
def _lookups() -> list[Tool]:
    return [_lookup(number) for number in range(max([_USUAL, *_SIZES]))]


@hookimpl
def envoy_tools() -> list[Tool]:
    return [stamp, today, *_lookups()]


@hookimpl
def envoy_toolsets() -> list[Toolset]:
    sized = [Toolset(f"tools-{size}", tools=_lookups()[:size]) for size in _SIZES]
    return [Toolset("usual", tools=[stamp, today, *_lookups()[:_USUAL]]), *sized]

"""Sending one call to a server, at most once, and telling truly what came of it."""

import queue
import threading
from concurrent.futures import CancelledError, wait
from typing import Any

import anyio
import httpx2
from mcp import Client, ConnectionClosedError, MCPError, SessionNotFoundError, types

from envoy_flask import Invalid, ToolContext, ToolError, Uncertain
from envoy_flask_mcp.link import Link

POLL_SECONDS = 0.1


def longest_wait(link: Link) -> float:
    """To give up on a silent connection, close it, and then do the same with a new one."""
    return 2 * (link.settings.connect_seconds + 10)


def call(
    ctx: ToolContext, link: Link, tool: types.Tool, args: dict[str, Any], timeout: float
) -> types.CallToolResult:
    """Stop holds back a call that is not yet sent. One that is sent runs on, and is recorded."""
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()
    sent = threading.Event()

    async def on_progress(progress: float, total: float | None, message: str | None) -> None:
        lines.put(message or (f"{progress:g} of {total:g}" if total else f"{progress:g}"))

    async def send() -> types.CallToolResult:
        client = await _ready_client(ctx, link, tool)
        async with link.calling():
            with anyio.fail_after(timeout):
                sent.set()
                # Not `client.call_tool`, which sends a call again after some answers.
                return await client.session.call_tool(
                    tool.name, args, progress_callback=on_progress
                )

    task = link.portal.start_task_soon(send)
    while not task.done():
        wait([task], POLL_SECONDS)
        # From this thread, as showing progress may block.
        if latest := [lines.get() for _ in range(lines.qsize())][-1:]:
            ctx.progress(link.server.redact(latest[0])[:200])
    try:
        return task.result()
    except ToolError:
        raise
    except (Exception, CancelledError) as error:
        if not sent.is_set():
            raise _not_sent(link, "did not answer") from None
        raise _outcome_of(error, link, timeout) from None


async def _ready_client(ctx: ToolContext, link: Link, tool: types.Tool) -> Client:
    client = None
    with anyio.fail_after(longest_wait(link)):
        async with anyio.create_task_group() as group:
            group.start_soon(_cancel_on_stop, ctx, group.cancel_scope)
            client = await link.checked_client()
            group.cancel_scope.cancel()
    if ctx.cancelled:
        raise ToolError("The call was stopped before it was sent.")
    if client is None:
        raise _not_sent(link, f"is down: {link.fault}")
    if not any((t.name, t.input_schema) == (tool.name, tool.input_schema) for t in link.listing):
        raise _not_sent(link, "has changed or withdrawn the tool")
    return client


async def _cancel_on_stop(ctx: ToolContext, scope: anyio.CancelScope) -> None:
    while not ctx.cancelled:
        await anyio.sleep(POLL_SECONDS)
    scope.cancel()


def _not_sent(link: Link, why: str) -> ToolError:
    return ToolError(f"The call did not run, as the MCP server {link.server.name!r} {why}.")


def _outcome_of(error: BaseException, link: Link, timeout: float) -> ToolError:
    """Only what proves that the tool did not run makes a call `failed`."""
    if _never_connected(error):
        return _not_sent(link, "could not be reached")
    if isinstance(error, SessionNotFoundError):
        return _not_sent(link, "had ended the session")
    if isinstance(error, TimeoutError):
        what = f"did not answer within {timeout:g} seconds"
    elif isinstance(error, ConnectionClosedError | CancelledError):
        what = "was cut off before it answered"
    elif isinstance(error, MCPError):
        words = link.server.redact(error.message)[:2000]
        if error.code == types.INVALID_PARAMS:
            return Invalid(f"The MCP server refused the arguments: {words}")
        if error.code == types.METHOD_NOT_FOUND:
            return _not_sent(link, "does not know the request")
        what = f"broke off with {words!r}"
    else:
        what = "answered with something other than a result"
    return Uncertain(
        f"The MCP server {link.server.name!r} {what}. The call may or may not have acted."
    )


def _never_connected(error: BaseException) -> bool:
    # A GET that fails was an attempt to resume the answer to a call that did arrive.
    cause = error.__cause__
    return isinstance(cause, httpx2.ConnectError) and cause.request.method == "POST"

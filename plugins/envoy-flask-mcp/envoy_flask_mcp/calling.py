"""Sending one call to a server, at most once, and telling truly what came of it."""

import asyncio
import math
import queue
from collections.abc import AsyncIterator
from concurrent.futures import CancelledError, Future, InvalidStateError, wait
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, cast

import anyio
import httpx2
from mcp import Client, ConnectionClosedError, MCPError, SessionNotFoundError, types

from envoy_flask import Invalid, Question, TokenRejected, ToolContext, ToolError, Uncertain
from envoy_flask_mcp.link import Link
from envoy_flask_mcp.transport import REFUSALS, Attempt, Elicit, Refused

POLL_SECONDS = 0.1
_Answer = types.CallToolResult | types.InputRequiredResult


def longest_wait(link: Link) -> float:
    """To give up on a silent connection, close it, and then do the same with a new one."""
    return 2 * (link.settings.connect_seconds + 10)


class Call:
    """Stop holds back a call that is not yet sent. One that is sent runs on, and is recorded."""

    def __init__(self, ctx: ToolContext, link: Link, tool: types.Tool, timeout: float) -> None:
        self._ctx, self._link, self._tool, self._timeout = ctx, link, tool, timeout
        self._lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._questions: queue.SimpleQueue[tuple[Question, Future[Any]]] = queue.SimpleQueue()
        self._rounds = 0

    def run(self, args: dict[str, Any]) -> types.CallToolResult:
        """Raises `Question` where the server needs an answer before it goes on."""
        asked = self._ctx.question_state or {"state": None, "answers": {}, "open": []}
        if asked["open"]:
            answered, *rest = asked["open"]
            answers = asked["answers"] | {answered["key"]: self._ctx.answer}
            asked = asked | {"answers": answers, "open": rest}
        if not asked["open"]:
            result = self._outcome(args, asked)
            if isinstance(result, types.CallToolResult):
                return result
            asked = {"state": result.request_state, "answers": {}, "open": self._forms(result)}
        raise self._question(asked["open"][0]["message"], asked["open"][0]["schema"], asked)

    def _outcome(self, args: dict[str, Any], asked: dict[str, Any]) -> _Answer:
        task = self._link.portal.start_task_soon(self._send, args, asked)
        while not task.done():
            wait([task], POLL_SECONDS)
            # From this thread, as showing progress and asking may block.
            if latest := [self._lines.get() for _ in range(self._lines.qsize())][-1:]:
                self._ctx.progress(self._link.server.redact(latest[0])[:200])
            if not self._questions.empty():
                question, answer = self._questions.get()
                with suppress(InvalidStateError):
                    answer.set_result(self._ctx.ask(question))
        try:
            return cast(_Answer, task.result())
        except (Exception, CancelledError) as raised:
            error: BaseException = raised
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            if isinstance(error, ToolError):
                raise error from None
            if not self._rounds:
                raise _not_sent(self._link, "did not answer") from None
            outcome = _outcome_of(error, self._link, self._timeout, self._rounds == 1)
            cause = error.__cause__
            is_rejected = isinstance(cause, Refused) and cause.status == 401
            if is_rejected and self._ctx.credential and self._rounds == 1:
                outcome = TokenRejected(str(outcome))
            raise outcome from None

    async def _send(self, args: dict[str, Any], asked: dict[str, Any]) -> _Answer:
        state = asked["state"]
        answers: dict[str, Any] = {
            key: types.ElicitResult(action="accept", content=values)
            for key, values in asked["answers"].items()
        }
        async with self._ready_client() as client:
            with anyio.fail_after(self._timeout):
                while True:
                    self._rounds += 1
                    # Not `client.call_tool`, which sends a call again after some answers.
                    result = await client.session.call_tool(
                        self._tool.name,
                        args,
                        progress_callback=self._on_progress,
                        input_responses=answers or None,
                        request_state=state,
                        allow_input_required=True,
                    )
                    if isinstance(result, types.CallToolResult) or result.input_requests:
                        return result
                    if result.request_state is None:
                        raise ValueError("Sending it again would start it afresh.")
                    # A state alone means that the server is still at it.
                    state, answers = result.request_state, {}
                    await anyio.sleep(min(POLL_SECONDS * self._rounds, 2))

    @asynccontextmanager
    async def _ready_client(self) -> AsyncIterator[Client]:
        ctx, link, tool = self._ctx, self._link, self._tool
        async with AsyncExitStack() as stack:
            if ctx.credential:
                client, listing = await stack.enter_async_context(
                    as_person(ctx, link, self._elicit)
                )
            else:
                client, listing = await _shared_client(ctx, link), link.listing.tools
                await stack.enter_async_context(link.calling(self._elicit))
            if ctx.cancelled:
                raise ToolError("The call was stopped before it was sent.")
            if not any((t.name, t.input_schema) == (tool.name, tool.input_schema) for t in listing):
                raise _not_sent(link, "has changed or withdrawn the tool")
            yield client

    async def _on_progress(self, progress: float, total: float | None, message: str | None) -> None:
        self._lines.put(message or (f"{progress:g} of {total:g}" if total else f"{progress:g}"))

    async def _elicit(self, _: Any, params: types.ElicitRequestParams) -> types.ElicitResult:
        """For a server of the older handshake, which asks in mid-call."""
        values = None
        with suppress(ToolError):
            if isinstance(params, types.ElicitRequestFormParams):
                answer: Future[Any] = Future()
                self._questions.put(
                    (self._question(params.message, params.requested_schema), answer)
                )
                values = await asyncio.wrap_future(answer)
        return types.ElicitResult(action="decline" if values is None else "accept", content=values)

    def _forms(self, result: types.InputRequiredResult) -> list[dict[str, Any]]:
        forms = []
        for key, request in (result.input_requests or {}).items():
            if not isinstance(params := request.params, types.ElicitRequestFormParams):
                raise _not_sent(self._link, "asked for something other than a form")
            forms.append({"key": key, "message": params.message, "schema": params.requested_schema})
        return forms

    def _question(self, message: str, schema: dict[str, Any], state: Any = None) -> Question:
        server = self._link.server
        try:
            asker = f"The MCP server {server.name}"
            return Question(server.redact(message), schema, asker=asker, state=state)
        except (ValueError, TypeError, AttributeError):
            raise _not_sent(self._link, "asked with a form that cannot be shown") from None


@asynccontextmanager
async def as_person(
    ctx: ToolContext, link: Link, elicit: Elicit
) -> AsyncIterator[tuple[Client, list[types.Tool]]]:
    """A connection of its own, with the person's token, and what the server lists for them."""
    attempt, is_open = Attempt(link.server, elicit, ctx.credential), False
    try:
        with anyio.fail_after(link.settings.connect_seconds) as limit:
            async with attempt.connect() as client:
                listing = await attempt.mender.list_tools(client)
                link.own_lists.remember((ctx.owner, ctx.user_id or ""), listing)
                limit.deadline, is_open = math.inf, True
                yield client, listing.tools
    except Exception as error:
        if is_open:
            raise
        if attempt.http_status == 401:
            raise TokenRejected(str(_not_sent(link, REFUSALS[401]))) from None
        # The tool that connects marks no chat, so the server's own words stay out of its error.
        raise _not_sent(link, f"is down: {attempt.explain(error, quoting=False)}") from None


async def _shared_client(ctx: ToolContext, link: Link) -> Client:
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
    return client


async def _cancel_on_stop(ctx: ToolContext, scope: anyio.CancelScope) -> None:
    while not ctx.cancelled:
        await anyio.sleep(POLL_SECONDS)
    scope.cancel()


def _not_sent(link: Link, why: str) -> ToolError:
    return ToolError(f"The call did not run, as the MCP server {link.server.name!r} {why}.")


def _outcome_of(error: BaseException, link: Link, timeout: float, is_first: bool) -> ToolError:
    """Only what proves that the tool did not run makes a call `failed`."""
    if is_first and _never_connected(error):
        return _not_sent(link, "could not be reached")
    if is_first and isinstance(error.__cause__, Refused):
        return _not_sent(link, str(error.__cause__))
    if is_first and isinstance(error, SessionNotFoundError):
        return _not_sent(link, "had ended the session")
    if isinstance(error, TimeoutError):
        what = f"did not answer within {timeout:g} seconds"
    elif isinstance(error, ConnectionClosedError | CancelledError):
        what = "was cut off before it answered"
    elif isinstance(error, MCPError):
        words = link.server.redact(error.message)[:2000]
        if is_first and error.code == types.INVALID_PARAMS:
            return Invalid(f"The MCP server refused the arguments: {words}")
        if is_first and error.code == types.METHOD_NOT_FOUND:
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

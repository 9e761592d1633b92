"""One attempt to reach a server, over stdio or streamable HTTP, and why it ended."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import Any, TextIO, cast

import httpx2
from mcp import Client, ConnectionClosedError, MCPError, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from envoy_flask_mcp.config import Server
from envoy_flask_mcp.listing import Mender

MAX_EVENT_BYTES = 32 * 1024 * 1024
KEPT_STDERR_BYTES = 8192


# What a program needs to reach the network from behind a company's proxy or CA.
PASSED_ON = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"),
    *("NODE_EXTRA_CA_CERTS", "NPM_CONFIG_CAFILE", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS"),
    *("NODE_USE_ENV_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
)
REFUSALS = {401: "did not accept the credentials", 403: "forbade it", 429: "is limiting requests"}

Elicit = Callable[[Any, types.ElicitRequestParams], Awaitable[types.ElicitResult | types.ErrorData]]


class Refused(httpx2.RequestError):
    """An HTTP status which says that a call never reached its tool."""

    def __init__(self, status: int, request: httpx2.Request) -> None:
        super().__init__(f"{REFUSALS[status]} (HTTP {status})", request=request)
        self.status = status


class Attempt:
    def __init__(self, server: Server, elicit: Elicit, token: str | None = None) -> None:
        self._server, self._elicit = server, elicit
        self._headers = httpx2.Headers(server.entry.headers)
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self.mender = Mender()
        self._stderr = b""
        self.http_status = 0

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Client]:
        entry = self._server.entry
        async with AsyncExitStack() as stack:
            if entry.url:
                # No timeout here: each check and each call has a deadline of its own.
                http = httpx2.AsyncClient(
                    headers=self._headers, timeout=None, event_hooks={"response": [self._note]}
                )
                transport = streamable_http_client(
                    entry.url,
                    http_client=await stack.enter_async_context(http),
                    max_sse_event_size=MAX_EVENT_BYTES,
                    keep_open_on_network_error=True,
                )
            else:
                # The SDK adds only HOME, LOGNAME, PATH, SHELL, TERM and USER to this environment.
                shared = {k: v for k, v in os.environ.items() if k.upper() in PASSED_ON}
                parameters = StdioServerParameters(
                    command=entry.command,
                    args=entry.args,
                    env=shared | entry.env,
                    cwd=self._server.folder,
                )
                transport = stdio_client(parameters, stack.enter_context(self._stderr_pipe()))
            # A result that breaks its schema is still the result of a call that has acted.
            client = Client(
                transport,
                cache=None,
                validate_tool_results=False,
                middleware=[self.mender],
                elicitation_callback=cast(Any, self._elicit),
                elicitation_capabilities=types.ElicitationCapability(),
            )
            yield await stack.enter_async_context(client)

    def explain(self, error: BaseException, *, quoting: bool = True) -> str:
        """Why the server is down. It never quotes the URL, which may hold a secret."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            reason = "it did not answer within ENVOY_MCP_CONNECT_SECONDS"
        elif isinstance(error, OSError):
            reason = f"it could not be started ({error.strerror}: {error.filename})"
        elif isinstance(error.__cause__, httpx2.RequestError):
            reason = f"it could not be reached ({type(error.__cause__).__name__})"
        elif self.http_status >= 300:
            reason = f"it answered with HTTP status {self.http_status}"
        elif isinstance(error, ConnectionClosedError):
            reason = "it closed the connection"
        elif isinstance(error, MCPError):
            reason = f"it answered {error.message!r}" if quoting else f"it gave error {error.code}"
        else:
            reason = f"talking to it failed ({type(error).__name__})"
        return self._server.redact(reason)[:300]

    @property
    def last_words(self) -> str:
        """The last line that the server's process wrote to its standard error."""
        text = self._server.redact(self._stderr.decode(errors="replace"))
        return text.strip().rpartition("\n")[2][-300:]

    async def _note(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self.http_status = status = response.status_code
            request = response.request
            if status in REFUSALS and json.loads(request.content).get("method") == "tools/call":
                raise Refused(status, request)

    @contextmanager
    def _stderr_pipe(self) -> Iterator[TextIO]:
        """Servers log arguments and keys, which must stay out of Envoy's log."""
        reader, writer = os.pipe()
        os.set_blocking(reader, False)

        def read() -> None:
            with suppress(BlockingIOError):
                self._stderr = (self._stderr + os.read(reader, 65536))[-KEPT_STDERR_BYTES:]

        loop = asyncio.get_running_loop()
        loop.add_reader(reader, read)
        try:
            with os.fdopen(writer, "w") as pipe:
                yield pipe
        finally:
            loop.remove_reader(reader)
            read()
            os.close(reader)

"""A model on loopback that speaks Anthropic's protocol, and writes each token on time.

It shares a process with the clients, so a token's writing and its arrival are on one clock.
"""

import asyncio
import json
import re
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import count

TOKENS_PER_SECOND = 50
_SLOTS = 10
"""Replies take turns within a token's interval, so that their tokens do not come in bursts."""
_PROMPT = re.compile(rb"Send reply (\d+)")
_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n"
_numbers = count()


@dataclass(eq=False)
class Reply:
    tokens: list[str]
    rate: float = TOKENS_PER_SECOND
    call: str | None = None
    """A tool that the first step asks for. The tokens then come in the second."""
    number: int = field(default_factory=lambda: next(_numbers))
    written: list[float] = field(default_factory=list)
    """When each token was."""

    @property
    def prompt(self) -> str:
        return f"Send reply {self.number}"


@dataclass(eq=False)
class _Stream:
    reply: Reply
    writer: asyncio.StreamWriter
    start: float


class Provider:
    url: str

    def __init__(self) -> None:
        self.expected: dict[int, Reply] = {}
        self.lateness: list[float] = []
        """By how much each beat of the clock was late. It rises if this process is the limit."""
        self._slots: list[set[_Stream]] = [set() for _ in range(_SLOTS)]
        self._beat = 0
        self.tls: ssl.SSLContext | None = None
        self.keeps_alive = True
        self.connections = 0

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        server = await asyncio.start_server(
            self._answer, "127.0.0.1", 0, backlog=1000, ssl=self.tls
        )
        self.url = f"http{'s' if self.tls else ''}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        pace = asyncio.create_task(self._keep_pace())
        try:
            yield
        finally:
            pace.cancel()
            server.close()

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.connections += 1
        with suppress(asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError):
            while head := (await reader.readuntil(b"\r\n\r\n")).lower():
                body = await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
                self._begin(self.expected[int(_PROMPT.findall(body)[-1])], writer)
        writer.close()

    def _begin(self, reply: Reply, writer: asyncio.StreamWriter) -> None:
        writer.write(_HEAD + (b"\r\n" if self.keeps_alive else b"connection: close\r\n\r\n"))
        if reply.call:
            call = {"type": "tool_use", "id": f"toolu_{reply.number}", "name": reply.call}
            writer.write(_opening(call | {"input": {}}) + _ending("tool_use", 10))
            reply.call = None
            return
        writer.write(_opening({"type": "text", "text": ""}))
        stream = _Stream(reply, writer, time.monotonic())
        if self._write(stream):
            self._slots[self._beat % _SLOTS].add(stream)

    async def _keep_pace(self) -> None:
        due = time.monotonic()
        while True:
            due += 1 / TOKENS_PER_SECOND / _SLOTS
            await asyncio.sleep(due - time.monotonic())
            self.lateness.append(time.monotonic() - due)
            slot = self._slots[self._beat % _SLOTS]
            self._beat += 1
            slot -= {stream for stream in slot if not self._write(stream)}

    def _write(self, stream: _Stream) -> bool:
        """Write the tokens that are due. Tells whether more will be."""
        reply, now = stream.reply, time.monotonic()
        due = reply.tokens[len(reply.written) : 1 + round((now - stream.start) * reply.rate)]
        reply.written += [now] * len(due)
        goes_on = len(reply.written) < len(reply.tokens)
        ending = b"" if goes_on else _ending("end_turn", len(reply.written))
        if stream.writer.is_closing():
            return False
        stream.writer.write(b"".join(map(_delta, due)) + ending)
        return goes_on


def _event(kind: str, **fields: object) -> bytes:
    """Each is an HTTP chunk of its own."""
    data = f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(data), data)


@cache
def _delta(token: str) -> bytes:
    return _event("content_block_delta", index=0, delta={"type": "text_delta", "text": token})


def _opening(block: dict[str, object]) -> bytes:
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "paced"}
    usage = {"input_tokens": 100, "output_tokens": 1}
    start = _event("message_start", message={**message, "content": [], "usage": usage})
    return start + _event("content_block_start", index=0, content_block=block)


def _ending(reason: str, tokens: int) -> bytes:
    return (
        _event("content_block_stop", index=0)
        + _event("message_delta", delta={"stop_reason": reason}, usage={"output_tokens": tokens})
        + _event("message_stop")
        + b"0\r\n\r\n"
    )

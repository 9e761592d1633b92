"""Turning the bytes of a streamed answer into JSON objects, however they are split or framed."""

import json
import re
from collections.abc import Iterator
from typing import Any

from envoy_flask import exact_json
from envoy_flask.providers.base import ProviderError

MAX_EVENT_BYTES = 16_000_000
_MAX_EVENT_LINES = 2000
_FIELD = re.compile(rb"(?:id|retry)?:")
_NOT_JSON = "The provider sent an event that is not JSON."
_BOM = b"\xef\xbb\xbf"
_decode = json.JSONDecoder(strict=False, parse_float=exact_json.number).decode

Event = dict[str, Any]
DONE: Event = {"type": "[DONE]"}


class EventDecoder:
    """Reads server-sent events, bare JSON lines, or one JSON document.

    Servers leave out blank lines, so an event is complete as soon as its data parses. Data that
    never parses is an error and not skipped: it may have been part of a call's arguments.
    """

    def __init__(self) -> None:
        self._partial = bytearray()
        self._unparsed: list[bytes] = []
        self._unparsed_bytes = 0
        self._is_error = False

    def feed(self, chunk: bytes) -> Iterator[Event]:
        lines = chunk.splitlines()
        rest = lines.pop() if lines and chunk[-1] not in b"\r\n" else b""
        if self._partial and lines:
            lines[0] = bytes(self._partial) + lines[0]
            self._partial.clear()
        for line in lines:
            if line and (event := self._read_line(line)) is not None:
                yield event
        self._partial += rest
        if len(self._partial) + self._unparsed_bytes > MAX_EVENT_BYTES:
            raise ProviderError(
                "endless", f"One event of the reply passed the limit of {MAX_EVENT_BYTES:,} bytes."
            )

    def close(self) -> Iterator[Event]:
        """Take the last line, which may lack its line break."""
        yield from self.feed(b"\n")
        if self._unparsed:
            raise ProviderError("ended_early", "The reply ended in the middle of an event.")

    def _read_line(self, line: bytes) -> Event | None:
        if line.startswith(b"data:"):
            return self._read_data(line[5:].strip())
        if line.startswith(b"event:"):
            self._is_error = line[6:].strip() == b"error"
            return None
        if line.startswith(b"error:"):  # llama.cpp and GPUStack
            self._is_error = True
            return self._read_data(line[6:].strip())
        if line.startswith(_BOM):
            return self._read_line(line.replace(_BOM, b""))
        return None if _FIELD.match(line) else self._read_data(line.strip())

    def _read_data(self, data: bytes) -> Event | None:
        if self._unparsed:
            if data == b"[DONE]" or len(self._unparsed) >= _MAX_EVENT_LINES:
                raise ProviderError("server", _NOT_JSON)
        elif not data.startswith(b"{"):
            if self._is_error and data:
                return {"error": data.decode(errors="replace")}
            return DONE if data == b"[DONE]" else None
        self._unparsed.append(data)
        try:
            if not data.endswith(b"}"):
                raise ValueError
            event: Event = _decode(b"\n".join(self._unparsed).decode(errors="replace"))
        except (ValueError, RecursionError) as error:
            if isinstance(error, json.JSONDecodeError) and error.pos < len(error.doc):
                raise ProviderError("server", _NOT_JSON) from None
            self._unparsed_bytes += len(data)
            return None
        self._unparsed.clear()
        self._unparsed_bytes = 0
        return {"error": event} if self._is_error and not event.get("error") else event

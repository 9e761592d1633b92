"""What reading a reply involves in every protocol: limits, broken text and cut-off calls."""

import json
import math
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from envoy_flask import exact_json
from envoy_flask.exact_json import unquoted
from envoy_flask.providers.base import ProviderError
from envoy_flask.providers.http.sse import Event, EventDecoder
from envoy_flask.providers.messages import (
    CallRequest,
    ReasoningDelta,
    ReplyEnd,
    Request,
    StreamEvent,
    TextDelta,
    Usage,
)

# JSON and SSE overhead is many times the text. This also limits a stream that has no text.
_WIRE_BYTES_PER_CHARACTER = 64
_MAX_PARTS = 2000
_MAX_SOURCES = 50
_WEB_ADDRESS = re.compile(r"https?://\S{1,2000}")


class ReplyReader(ABC):
    """Reads one reply. A subclass takes its protocol's events and says how the reply ended."""

    def __init__(self, request: Request) -> None:
        self.usage: Usage | None = None
        self.ended = False
        """Set by the protocol's last event; nothing after it is read."""
        self.ready: list[StreamEvent] = []
        self._request = request
        self._characters = 0
        self._half_character = ""
        self._sources: dict[str, str] = {}

    @abstractmethod
    def take(self, event: Event) -> None: ...

    @abstractmethod
    def finish(self) -> ReplyEnd: ...

    def read(self, chunks: Iterable[bytes]) -> Iterator[StreamEvent]:
        try:
            try:
                for event in self._events(chunks):
                    self.take(event)
                    if self.ready:
                        yield from self.ready
                        self.ready.clear()
                    if self.ended:
                        break
                finish = self.finish()
            except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
                raise ProviderError(
                    "server", "The provider's reply does not follow its protocol."
                ) from error
        except ProviderError as failure:
            failure.usage = self.usage
            yield from self.ready
            raise
        yield from self.ready
        sources = tuple({"url": url, "title": title} for url, title in self._sources.items())
        yield replace(finish, sources=sources)

    def cite(self, pages: Iterable[Any]) -> None:
        """Record the citations that have a web address."""
        for page in pages:
            url = page.get("url") if isinstance(page, dict) else None
            if (
                isinstance(url, str)
                and _WEB_ADDRESS.fullmatch(url)
                and len(self._sources) < _MAX_SOURCES
            ):
                title = _mended(str(page.get("title") or "")[:200])
                self._sources[_mended(url)] = self._sources.get(url) or title

    def say(self, text: str) -> None:
        if text := self._whole_characters(self.counted(text)):
            self.ready.append(TextDelta(text))

    def think(self, text: str) -> None:
        if text := self._whole_characters(self.counted(text)):
            self.ready.append(ReasoningDelta(text))

    def counted(self, text: object) -> str:
        """Count a piece of the reply against its limit."""
        if not isinstance(text, str):
            raise TypeError("expected text")
        self._characters += len(text)
        if self._characters > (limit := self._request.max_reply_characters):
            raise _past_limit(f"{limit:,} characters (ENVOY_MAX_REPLY_CHARS)")
        return text

    def _events(self, chunks: Iterable[bytes]) -> Iterator[Event]:
        decoder = EventDecoder()
        seconds = self._request.max_reply_seconds
        deadline = time.monotonic() + seconds
        room = limit = self._request.max_reply_characters * _WIRE_BYTES_PER_CHARACTER + 1_000_000
        for chunk in chunks:
            yield from decoder.feed(chunk)
            if (room := room - len(chunk)) < 0:
                raise _past_limit(f"{limit:,} bytes, which follows from ENVOY_MAX_REPLY_CHARS")
            if time.monotonic() > deadline:
                raise _past_limit(f"{seconds:g} s (ENVOY_MAX_REPLY_SECONDS)")
        yield from decoder.close()

    def _whole_characters(self, text: str) -> str:
        """Rejoin an emoji whose two JSON escapes came in different events."""
        if text.isascii() and not self._half_character:
            return text
        text, self._half_character = self._half_character + text, ""
        if "\ud800" <= text[-1] <= "\udbff":
            text, self._half_character = text[:-1], text[-1]
        return _mended(text)


def check_parts(count: int) -> None:
    if count > _MAX_PARTS:
        raise _past_limit(f"{_MAX_PARTS:,} parts")


def _past_limit(limit: str) -> ProviderError:
    return ProviderError("endless", f"The reply passed the limit of {limit}.")


def ended_early() -> ProviderError:
    return ProviderError("ended_early", "The provider closed the stream before the reply ended.")


def count(value: object) -> int:
    """A number of tokens, or 0 for whatever else a server put in its place."""
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**30 else 0


def json_object(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text, parse_constant=_finite, parse_float=_finite)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def call_request(id: object, name: object, arguments: str, *, cut_off: bool) -> CallRequest:
    """A call, with `{}` for the arguments that a tool without parameters streams as nothing."""
    arguments = unquoted(arguments)
    if not cut_off and arguments.strip() in {"", "null"}:
        arguments = "{}"
    return CallRequest(
        _mended(str(id or "")), _mended(str(name or "")), _mended(arguments), cut_off
    )


def _finite(number: str) -> float:
    """Python reads NaN and 1e999, and would write them back as something that is not JSON."""
    if not math.isfinite(value := exact_json.number(number)):
        raise ValueError(number)
    return value


def _mended(text: str) -> str:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

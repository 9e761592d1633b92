"""Anthropic's Messages protocol: reading the streamed reply."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from envoy_flask import exact_json
from envoy_flask.providers import failures
from envoy_flask.providers.base import ProviderError
from envoy_flask.providers.http.reply import (
    ReplyReader,
    call_request,
    check_parts,
    count,
    ended_early,
    json_object,
)
from envoy_flask.providers.http.sse import Event
from envoy_flask.providers.messages import (
    CallRequest,
    ProviderCall,
    ReplyEnd,
    Request,
    StopReason,
    Usage,
)

_COMPLETE = {"end_turn", "stop_sequence", "tool_use"}
_INTERRUPTED: dict[str, StopReason] = {"pause_turn": "pause", "refusal": "refusal"}
_RUN_BY_PROVIDER = {"server_tool_use", "mcp_tool_use"}
_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


@dataclass
class _Block:
    start: Event
    pieces: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    citations: list[Event] = field(default_factory=list)
    closed: bool = False

    @property
    def type(self) -> str:
        return str(self.start["type"])

    @property
    def arguments(self) -> str:
        given = self.start.get("input")
        return "".join(self.pieces["partial_json"]) or (exact_json.dumps(given) if given else "")

    def whole(self, name: str) -> str:
        return "".join([self.start.get(name) or "", *self.pieces[name]])


class MessagesReader(ReplyReader):
    def __init__(self, request: Request, fingerprint: str) -> None:
        super().__init__(request)
        self._fingerprint = fingerprint
        self._blocks: list[_Block] = []
        self._by_index: dict[int, _Block] = {}
        self._counts: dict[str, int] = {}
        self._stop_reason: str | None = None

    def take(self, event: Event) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._extend(self._by_index[event["index"]], event["delta"])
            case "content_block_start":
                self._open(event["index"], event["content_block"])
            case "content_block_stop":
                self._close(self._by_index[event["index"]])
            case "message_start":
                self._count(event["message"].get("usage"))
            case "message_delta":
                self._stop_reason = event["delta"].get("stop_reason") or self._stop_reason
                self._count(event.get("usage"))
            case "message_stop":
                self.ended = True
            case "message":
                self._take_whole(event)
            case kind if kind == "error" or event.get("error"):
                raise failures.from_body(event)

    def finish(self) -> ReplyEnd:
        if self._stop_reason is None:
            raise ended_early()
        if self._stop_reason == "schema_enforcement_failed":
            raise ProviderError("server", "The model's reply did not fit the schema it was given.")
        calls = tuple(self._call(block) for block in self._blocks if block.type == "tool_use")
        reason: StopReason = "tool_calls" if calls else "stop"
        if self._stop_reason not in _COMPLETE:
            reason = _INTERRUPTED.get(self._stop_reason, "length")
        if reason == "refusal":
            return ReplyEnd(reason, (), self.usage)
        # Those that the text cites come first.
        self.cite(citation for block in self._blocks for citation in block.citations)
        for block in self._blocks:
            if block.type == "web_search_tool_result":
                self.cite(block.start.get("content") or ())
        return ReplyEnd(reason, calls, self.usage, self._opaque(paused=reason == "pause"))

    def _take_whole(self, message: Event) -> None:
        for index, block in enumerate(message["content"]):
            self._open(index, block)
            self._blocks[-1].citations += block.get("citations") or ()
            self._close(self._blocks[-1])
        self._count(message.get("usage"))
        self._stop_reason, self.ended = message["stop_reason"], True

    def _open(self, index: int, start: Event) -> None:
        block = self._by_index[index] = _Block(start)
        self._blocks.append(block)
        check_parts(len(self._blocks))
        if block.type == "text":
            self.say(start.get("text") or "")
        elif block.type == "thinking":
            self.think(start.get("thinking") or "")

    def _extend(self, block: _Block, delta: Event) -> None:
        name = _DELTA_FIELDS.get(delta["type"])
        if name is None:
            if delta["type"] == "citations_delta":
                block.citations.append(delta["citation"])
            return
        piece = delta[name]
        if name == "text":
            self.say(piece)
        elif name == "thinking":
            self.think(piece)
        else:
            self.counted(piece)
        block.pieces[name].append(piece)

    def _close(self, block: _Block) -> None:
        block.closed = True
        if block.type in _RUN_BY_PROVIDER:
            arguments = json_object(block.arguments) or {}
            self.ready.append(ProviderCall(str(block.start["name"]), arguments))

    def _count(self, usage: Event | None) -> None:
        if not usage:
            return
        self._counts |= {name: count(n) for name, n in usage.items() if n is not None}
        read = self._counts.get("cache_read_input_tokens", 0)
        written = self._counts.get("cache_creation_input_tokens", 0)
        total = self._counts.get("input_tokens", 0) + read + written
        self.usage = Usage(total, self._counts.get("output_tokens", 0), read, written)

    def _call(self, block: _Block) -> CallRequest:
        # A limit can close the last block anywhere, even before its first argument.
        stopped_here = block is self._blocks[-1] and self._stop_reason not in _COMPLETE
        return call_request(
            block.start.get("id"),
            block.start.get("name"),
            block.arguments,
            cut_off=stopped_here or not block.closed,
        )

    def _opaque(self, *, paused: bool) -> dict[str, Any] | None:
        blocks = [block for block in map(_replayable, self._blocks) if block]
        while blocks and blocks[-1]["type"] in {"thinking", "redacted_thinking"}:
            blocks.pop()  # A message may not end in thinking.
        if not blocks or (not paused and all(b["type"] in {"text", "tool_use"} for b in blocks)):
            return None
        if paused and blocks[-1]["type"] == "text":
            blocks[-1]["text"] = blocks[-1]["text"].rstrip()
        asked = {block["id"] for block in blocks if block["type"] in _RUN_BY_PROVIDER}
        searching = bool(asked - {block.get("tool_use_id") for block in blocks})
        return {
            "prefix": self._fingerprint,
            "blocks": blocks,
            "paused": paused,
            "searching": searching,
        }


def _replayable(block: _Block) -> Event | None:
    """The block as it goes back in a history, if it can."""
    if block.type == "text":
        text = block.whole("text")
        cited = {"citations": block.citations} if block.citations else {}
        return {"type": "text", "text": text, **cited} if text.strip() else None
    if block.type == "thinking":
        thinking = {name: block.whole(name) for name in ("thinking", "signature")}
        return {**block.start, **thinking} if thinking["signature"] else None
    if block.type == "tool_use":
        return {"type": "tool_use"}  # Only its place: the call itself is stored as a call.
    if block.type in _RUN_BY_PROVIDER:
        arguments = json_object(block.arguments or "{}")
        return {**block.start, "input": arguments} if arguments is not None else None
    return block.start

"""OpenAI's Responses protocol: reading the streamed reply."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from envoy_flask import exact_json
from envoy_flask.providers import failures
from envoy_flask.providers.http.reply import (
    ReplyReader,
    call_request,
    check_parts,
    count,
    ended_early,
)
from envoy_flask.providers.http.sse import DONE, Event
from envoy_flask.providers.messages import (
    CallRequest,
    ProviderCall,
    ReplyEnd,
    Request,
    StopReason,
    Usage,
)

_RUN_BY_PROVIDER = {
    *("web_search_call", "file_search_call", "code_interpreter_call"),
    *("image_generation_call", "mcp_call"),
}


@dataclass
class _Item:
    latest: Event = field(default_factory=dict)
    pieces: list[str] = field(default_factory=list)
    done: bool = False


class ResponsesReader(ReplyReader):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._items: dict[object, _Item] = {}
        self._response: Event | None = None
        self._refused = False

    def take(self, event: Event) -> None:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self.say(event["delta"])
                self._item(event).pieces.append(event["delta"])
                self._refused |= event["type"] == "response.refusal.delta"
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self.think(event["delta"])
            case "response.function_call_arguments.delta":
                self._item(event).pieces.append(self.counted(event["delta"]))
            case "response.output_text.annotation.added":
                self.cite([event.get("annotation")])
            case "response.output_item.added":
                self._item(event).latest = event["item"]
            case "response.output_item.done":
                self._complete(self._item(event), event["item"])
            case "response.completed" | "response.incomplete" | "response.failed":
                status = event["type"].removeprefix("response.")
                self._end({"status": status, **event["response"]})
            case None if event.get("object") == "response":  # The server ignored `stream`.
                self._end(event)
            case kind if kind == "error" or event.get("error"):
                raise failures.from_body(event)
            case _:
                self.ended = event is DONE

    def finish(self) -> ReplyEnd:
        if self._response is None:
            raise ended_early()
        details = self._response.get("incomplete_details") or {}
        if self._refused or details.get("reason") == "content_filter":
            return ReplyEnd("refusal", (), self.usage)
        for whole in (item.latest for item in self._items.values()):
            for part in (whole.get("content") or ()) if whole.get("type") == "message" else ():
                self.cite(part.get("annotations") or ())
        for whole in (item.latest for item in self._items.values()):
            self.cite((whole.get("action") or {}).get("sources") or ())
        limited = self._response["status"] != "completed"
        calls = tuple(self._calls(limited=limited))
        reason: StopReason = "length" if limited else "tool_calls" if calls else "stop"
        items = [item for item in map(_replayable, self._items.values()) if item]
        if any(
            i.latest.get("type") == "reasoning" and not _replayable(i) for i in self._items.values()
        ):
            # An item's id ties it to the reasoning before it, and that cannot be sent back.
            items = [
                {name: item[name] for name in item if name != "id"}
                for item in items
                if item["type"] in {"message", "function_call"}
            ]
        return ReplyEnd(reason, calls, self.usage, {"items": items})

    def _item(self, event: Event) -> _Item:
        key = event.get("output_index")
        if key is None:
            key = event.get("item_id") or (event.get("item") or {}).get("id")
        if (item := self._items.get(key)) is None:
            item = self._items[key] = _Item()
            check_parts(len(self._items))
        return item

    def _complete(self, item: _Item, whole: Event) -> None:
        if item.done:
            return
        # Only now is `encrypted_content` the one to send back.
        item.latest, item.done = whole, True
        kind = whole["type"]
        if kind in _RUN_BY_PROVIDER:
            action = {k: v for k, v in (whole.get("action") or {}).items() if k != "sources"}
            self.ready.append(ProviderCall(kind.removesuffix("_call"), action))
        elif kind == "message" and not item.pieces:
            for part in whole.get("content") or ():
                self._refused |= part.get("type") == "refusal"
                item.pieces.append(part.get("text") or part.get("refusal") or "")
                self.say(item.pieces[-1])

    def _end(self, response: Event) -> None:
        if usage := response.get("usage"):
            details = usage.get("input_tokens_details") or {}
            self.usage = Usage(
                count(usage.get("input_tokens")),
                count(usage.get("output_tokens")),
                count(details.get("cached_tokens")),
                count(details.get("cache_write_tokens")),
            )
        if response.get("status") == "failed":
            raise failures.from_body({"error": response.get("error") or "The reply failed."})
        self._take_missed(response.get("output") or [])
        self._response, self.ended = response, True

    def _take_missed(self, output: list[Event]) -> None:
        """Some servers give an item only in the final list, where others renumber every item.

        So a streamed item is recognised by its kind and order: no call may be read twice.
        """
        streamed = defaultdict(list)
        for item in self._items.values():
            streamed[item.latest.get("type", "message")].append(item)
        finished = {kind for kind, items in streamed.items() if all(item.done for item in items)}
        for position, whole in enumerate(output):
            if whole["type"] not in finished:
                same = streamed[whole["type"]]
                missed = {"item_id": f"final {position}"}
                self._complete(same.pop(0) if same else self._item(missed), whole)

    def _calls(self, *, limited: bool) -> Iterator[CallRequest]:
        items = list(self._items.values())
        for item in items:
            call = item.latest
            if call.get("type") != "function_call":
                continue
            arguments = call.get("arguments") or "".join(item.pieces)
            unfinished = not item.done or call.get("status") == "incomplete"
            yield call_request(
                call.get("call_id"),
                call.get("name"),
                arguments if isinstance(arguments, str) else exact_json.dumps(arguments),
                cut_off=unfinished or (limited and item is items[-1]),
            )


def _replayable(item: _Item) -> Event | None:
    """The item as it goes back in a history, if it can."""
    whole = item.latest
    kind = whole.get("type", "message")
    identity = {name: whole[name] for name in ("id", "phase") if whole.get(name)}
    if kind == "function_call":
        return {"type": kind, **identity}  # Only its place: the call itself is stored as a call.
    if kind == "message":
        text = "".join(item.pieces)
        content = [{"type": "output_text", "text": text, "annotations": []}]
        message = {"type": kind, "role": "assistant", "status": "completed", "content": content}
        return message | identity if text else None
    if kind == "reasoning":
        kept = {name: value for name, value in whole.items() if name != "status"}
        return kept if item.done and whole.get("encrypted_content") else None
    return whole if item.done else None

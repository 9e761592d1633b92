"""OpenAI's Chat Completions protocol: reading the reply, as any of its many servers writes it."""

from collections import defaultdict
from typing import Any

from envoy_flask.providers import failures
from envoy_flask.providers.base import ProviderError
from envoy_flask.providers.http.reply import (
    ReplyReader,
    call_request,
    check_parts,
    count,
    ended_early,
)
from envoy_flask.providers.http.sse import DONE, Event
from envoy_flask.providers.messages import ReplyEnd, Request, StopReason, TextWasReasoning, Usage
from envoy_flask.providers.openai_chat.calls import CallAssembler, PartialCall
from envoy_flask.providers.openai_chat.reasoning import ReasoningSplitter
from envoy_flask.providers.presets import Preset

_COMPLETE = {"stop", "tool_calls", "function_call", "tool_use", "end_turn", "eos", "eos_token"}
_LENGTH = {"length", "max_tokens", "max_output_tokens", "model_length"}
_REFUSAL = {"content_filter", "refusal", "safety", "prohibited_content", "recitation"}
_FAILURE = {
    "error",
    "abort",
    "insufficient_system_resource",
    "malformed_function_call",
    "unexpected_tool_call",
}


class ChatReader(ReplyReader):
    def __init__(self, request: Request, preset: Preset) -> None:
        super().__init__(request)
        self._preset = preset
        self._calls = CallAssembler(self.counted)
        self._reasoning: defaultdict[str, list[str]] = defaultdict(list)
        self._details: list[Event] = []
        self._finish_reasons: set[str] = set()
        self._text = ReasoningSplitter(self.say, self.think, self._retract)
        self._began = False

    def take(self, event: Event) -> None:
        if event is DONE:
            self.ended = True
            return
        if usage := event.get("usage") or (event.get("x_groq") or {}).get("usage"):
            self.usage = _usage(usage, self._preset.is_router) or self.usage
        choices = event.get("choices")
        if event.get("error") or (choices is None and ("message" in event or "detail" in event)):
            raise failures.from_body(event)
        self.cite({"url": url} for url in event.get("citations") or ())
        for choice in choices or ():
            if not choice.get("index"):
                self._take_choice(choice)

    def finish(self) -> ReplyEnd:
        reasons = self._finish_reasons
        # Gemini words it as "function_call_filter: MALFORMED_FUNCTION_CALL".
        if failed := {each for each in reasons if each.rpartition(" ")[2] in _FAILURE}:
            raise ProviderError("server", f"The provider gave up on the reply: {min(failed)}.")
        if not reasons and not (self.ended and self._began):
            raise ended_early()
        self._text.take("", is_last=True)
        if any(each.partition(":")[0] in _REFUSAL for each in reasons):
            return ReplyEnd("refusal", (), self.usage)
        partials, limited = self._calls.calls(), bool(reasons & _LENGTH)
        calls = tuple(
            call_request(call.id, call.name, call.arguments, cut_off=self._is_cut(call, partials))
            for call in partials
        )
        # Gemini and Ollama finish a reply that has calls with "stop".
        reason: StopReason = "length" if limited else "tool_calls" if calls else "stop"
        return ReplyEnd(reason, calls, self.usage, self._opaque(partials))

    def _is_cut(self, call: PartialCall, calls: list[PartialCall]) -> bool:
        if self._finish_reasons & _LENGTH:
            # Some servers close the JSON of the call that they cut, so the last is never trusted.
            return call is calls[-1] or not call.is_whole
        return not (self._finish_reasons & _COMPLETE or call.is_whole)

    def _take_choice(self, choice: Event) -> None:
        self._began = True
        # A server that ignores `stream` sends one whole `message`.
        delta = choice["delta"] if "delta" in choice else choice.get("message")
        if delta:
            self._take_reasoning(delta)
            if content := delta.get("content"):
                self._take_content(content)
            self.cite(each.get("url_citation") for each in delta.get("annotations") or ())
            if refusal := delta.get("refusal"):
                self._finish_reasons.add("refusal")
                self.say(refusal)
            for position, call in enumerate(delta.get("tool_calls") or ()):
                self._calls.take(call if "delta" in choice else {**call, "index": position})
            if legacy := delta.get("function_call"):
                self._calls.take({"function": legacy})
        if choice.get("error"):
            raise failures.from_body(choice)
        if (reason := choice.get("finish_reason")) and reason != "null":
            # OpenRouter can say "tool_calls" where the model itself said "length".
            native = choice.get("native_finish_reason") or reason
            self._finish_reasons |= {reason.lower(), str(native).lower()}

    def _take_reasoning(self, delta: Event) -> None:
        name = "reasoning_content" if delta.get("reasoning_content") else "reasoning"
        if shown := isinstance(text := delta.get(name), str) and text:
            self.think(shown)
            self._text.has_reasoned = True
            self._reasoning[name].append(shown)
        for detail in delta.get("reasoning_details") or ():
            if not shown:
                self.think(detail.get("text") or detail.get("summary") or "")
            self._merge(detail)

    def _merge(self, detail: Event) -> None:
        """Join OpenRouter's pieces of one thought, which it wants back whole."""
        last = self._details[-1] if self._details else {}
        name = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(
            detail.get("type", "")
        )
        same = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if name and same and not (last.get("signature") and detail.get(name)):
            text = (last.get(name) or "") + (detail.get(name) or "")
            last |= {key: value for key, value in detail.items() if value} | {name: text}
        else:
            self._details.append(dict(detail))
            check_parts(len(self._details))

    def _take_content(self, content: Any) -> None:
        if isinstance(content, str):
            self._text.take(content)
            return
        for part in content:  # Mistral
            if isinstance(part, str) or part.get("type") != "thinking":
                self._text.take(_text_of([part]))
            else:
                self.think(text := _text_of(part["thinking"]))
                self._reasoning["thinking"].append(text)

    def _retract(self) -> None:
        self.ready.append(TextWasReasoning())

    def _opaque(self, calls: list[PartialCall]) -> dict[str, Any] | None:
        fields: Event = {name: "".join(pieces) for name, pieces in self._reasoning.items()}
        fields["reasoning_details"] = self._details
        opaque: Event = {}
        if reasoning := {
            name: fields[name] for name in self._preset.reasoning_fields if fields.get(name)
        }:
            opaque["reasoning"] = reasoning
        if any(call.extra_content for call in calls):
            opaque["extra_content"] = [call.extra_content for call in calls]
        return opaque or None


def _text_of(parts: Any) -> str:
    return "".join(part if isinstance(part, str) else part.get("text") or "" for part in parts)


def _usage(counts: Event, is_billed: bool) -> Usage | None:
    input, output = count(counts.get("prompt_tokens")), count(counts.get("completion_tokens"))
    # xAI and Gemini count reasoning only in the total.
    output = max(output, count(counts.get("total_tokens")) - input)
    details = counts.get("prompt_tokens_details") or {}
    read = count(details.get("cached_tokens") or counts.get("prompt_cache_hit_tokens"))
    written = count(details.get("cache_write_tokens"))
    cost = _cost(counts) if is_billed else None
    return Usage(input, output, read, written, cost) if input or output else None


def _cost(counts: Event) -> float | None:
    """With a key of one's own at OpenRouter, the provider behind it bills apart."""
    upstream = (counts.get("cost_details") or {}).get("upstream_inference_cost")
    parts = [counts.get("cost"), (counts.get("is_byok") and upstream) or 0]
    amounts = [each for each in parts if isinstance(each, int | float) and 0 <= each < 10**6]
    return sum(amounts) if amounts == parts else None

"""Fitting a long history into a model's context window. The stored chat is never changed."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from envoy_flask.providers.messages import (
    AssistantMessage,
    Blob,
    Message,
    Request,
    ToolOutput,
    UserMessage,
)

_BYTES_PER_TOKEN = 3.5
_MESSAGE_TOKENS = 4
_IMAGE_TOKENS = 1600
_PDF_PAGE_TOKENS = 2000
_PDF_PAGE = re.compile(rb"/Type\s*/Page\b")
_REPLY_TOKENS = 8192
_KEPT_CHARACTERS = 400
_LEFT_OUT = "Earlier turns of this chat were left out to fit your context window."
_MINOR_VERSION = re.compile(r"(?<=\d[-.])\d$")


@dataclass(frozen=True)
class Fitted:
    request: Request
    shortened: int = 0
    """Tool results that are still sent, but cut."""
    dropped_turns: int = 0


@lru_cache(maxsize=256)
def listed_window(provider: str, model: str) -> int | None:
    """The price library's context window. An unlisted version gets its predecessor's."""
    from genai_prices.data_snapshot import get_snapshot

    minor = _MINOR_VERSION.search(model)
    earlier = [f"{model[:-1]}{n}" for n in reversed(range(int(minor[0])))] if minor else []
    for name in (model, *earlier):
        with suppress(LookupError):
            return get_snapshot().find_provider_model(name, None, provider, None)[1].context_window
    return None


def estimate_text_tokens(text: str) -> int:
    """A count without a tokenizer, a little high for English. Bytes keep other scripts fair."""
    return _tokens_in(len(text) if text.isascii() else len(text.encode(errors="replace")))


def estimate_tokens(request: Request) -> int:
    tools = (tool.name + tool.description + json.dumps(tool.schema) for tool in request.tools)
    fixed = sum(map(estimate_text_tokens, (request.system, *tools)))
    return fixed + sum(map(_message_tokens, request.messages))


def fit(request: Request, context_window: int | None) -> Fitted:
    """Shorten old tool results, then leave out the oldest turns, until the reply has room.

    The current turn always stays. Its results are cut last, and never those of its last step.
    """
    if not context_window:
        return Fitted(request)
    reply = request.options.max_output or min(_REPLY_TOKENS, context_window // 4)
    room = context_window - min(reply, context_window // 2)
    excess = estimate_tokens(request) - room
    if excess <= 0:
        return Fitted(request)
    # Trim in large steps, so that the prefix, and the provider's cache, last several turns.
    stride = max(room // 8, 1)
    excess += -excess % stride

    messages = list(request.messages)
    starts = [i for i, message in enumerate(messages) if isinstance(message, UserMessage)] or [0]
    cuts = [0] * len(messages)

    def shorten(positions: range) -> None:
        nonlocal excess
        for i in positions:
            if excess > 0 and isinstance(message := messages[i], AssistantMessage):
                messages[i], cuts[i] = _with_short_results(message)
                excess -= _message_tokens(message) - _message_tokens(messages[i])

    shorten(range(starts[-1]))
    first = dropped = 0
    for start in starts[1:]:
        if excess <= 0:
            break
        excess -= sum(map(_message_tokens, messages[first:start]))
        first, dropped = start, dropped + 1
    shorten(range(starts[-1], len(messages) - 1))
    system = f"{request.system}\n\n{_LEFT_OUT}".lstrip() if dropped else request.system
    shorter = replace(request, system=system, messages=tuple(messages[first:]))
    return Fitted(shorter, sum(cuts[first:]), dropped)


def _with_short_results(message: AssistantMessage) -> tuple[AssistantMessage, int]:
    exchanges = tuple(replace(each, result=_short(each.result)) for each in message.exchanges)
    cut = sum(new != old for new, old in zip(exchanges, message.exchanges, strict=True))
    return replace(message, exchanges=exchanges), cut


def _short(result: ToolOutput) -> ToolOutput:
    if len(result.text) <= 2 * _KEPT_CHARACTERS and not result.files:
        return result
    note = "\n[The rest of this old result was left out to fit the context window.]"
    return ToolOutput(result.text[:_KEPT_CHARACTERS] + note, result.is_error)


def _message_tokens(message: Message) -> int:
    tokens = _MESSAGE_TOKENS + estimate_text_tokens(message.text)
    if isinstance(message, UserMessage):
        return tokens + sum(map(_file_tokens, message.files))
    for exchange in message.exchanges:
        call, result = exchange.call, exchange.result
        tokens += sum(map(estimate_text_tokens, (call.id, call.name, call.arguments, result.text)))
        tokens += 2 * _MESSAGE_TOKENS + sum(map(_file_tokens, result.files))
    if message.opaque:
        # Much of it is signatures and ciphertext, which are far longer than what they stand for.
        tokens += _tokens_in(len(json.dumps(message.opaque)) // 2)
    return tokens


def _file_tokens(file: Blob) -> int:
    if file.is_image:
        return _IMAGE_TOKENS
    if file.is_pdf:
        # A PDF with compressed objects hides its pages; guess from its size then.
        pages = len(_PDF_PAGE.findall(file.data)) or 1 + len(file.data) // 200_000
        return pages * _PDF_PAGE_TOKENS
    return _tokens_in(len(file.data))


def _tokens_in(size: int) -> int:
    return -int(-size // _BYTES_PER_TOKEN)

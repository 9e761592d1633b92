"""Noticing that a server has dropped part of a request without saying so, as Ollama does.

Its usage counts only what the model read. That is compared with the fewest tokens that any
tokenizer could make of the text, since an estimate would blame a server for a good tokenizer.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from envoy_flask.providers.messages import Message, Request, UserMessage, files_of

SMALLEST_WINDOW = 2048
"""Ollama's smallest default."""

# Three characters of an East Asian script, a word, or three digits.
_AT_LEAST_A_TOKEN = re.compile(r"[\u2e80-\ud7ff]{1,3}|[^\W\d_]{1,16}|\d{1,3}")
_MARGIN = 0.9


@dataclass(frozen=True)
class Counted:
    """The server's count for an earlier request. A request that adds to it has to count more."""

    tokens: int
    messages: int
    digest: str

    @classmethod
    def of(cls, request: Request, tokens: int) -> Self:
        return cls(tokens, len(request.messages), _digest(request, len(request.messages)))

    def is_start_of(self, request: Request) -> bool:
        return self.digest == _digest(request, self.messages)


def was_cut(request: Request, tokens: int, earlier: Counted | None) -> bool:
    """Whether `tokens`, the server's count, is too few for the whole of the request."""
    system = _fewest_tokens([request.system])
    # The system prompt and the last message always stay, up to a full window. A count below that
    # is no count of the prompt: some servers leave out what they had cached.
    last = list(_texts(request.messages[-1:]))[-1:]
    if tokens < min(system + _fewest_tokens(last), SMALLEST_WINDOW // 2):
        return False
    if earlier and earlier.is_start_of(request):
        added = _fewest_tokens(_texts(request.messages[earlier.messages :]))
        return tokens < earlier.tokens + added
    return tokens < system + _fewest_tokens(_texts(request.messages))


def _fewest_tokens(texts: Iterable[str]) -> int:
    return int(_MARGIN * sum(1 for text in texts for _ in _AT_LEAST_A_TOKEN.finditer(text)))


def _texts(messages: Iterable[Message]) -> Iterator[str]:
    """What every chat template passes on. Some leave out reasoning, or the text beside a call."""
    for message in messages:
        if isinstance(message, UserMessage):
            for file in message.files:
                if not (file.is_image or file.is_pdf):
                    yield file.data.decode(errors="ignore") if file.text is None else file.text
            yield message.text
        else:
            yield from [each.result.text for each in message.exchanges] or [message.text]


def _digest(request: Request, messages: int) -> str:
    start = request.messages[:messages]
    files = [len(file.data) for message in start for file in files_of(message)]
    parts = (request.system, request.tools, list(_texts(start)), files)
    return hashlib.sha256(repr(parts).encode()).hexdigest()

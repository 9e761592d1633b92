"""The interface between a turn and a source of models."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from envoy_flask.providers.images import longest_side
from envoy_flask.providers.messages import Blob, Options, Request, StreamEvent, Usage

FailureKind = Literal[
    "bad_key",
    "quota",
    "rate_limit",
    "unavailable",
    "server",
    "invalid_request",
    "context_too_long",
    "timeout",
    "ended_early",
    "endless",
    "policy",
]


class ProviderError(Exception):
    """A request failed. The message is the provider's own, with secrets taken out."""

    def __init__(
        self,
        kind: FailureKind,
        message: str,
        *,
        retry_after: float | None = None,
        usage: Usage | None = None,
        status: int | None = None,
        code: str = "",
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.retry_after = retry_after
        self.usage = usage
        self.status, self.code = status, code

    @property
    def transient(self) -> bool:
        return self.kind in {"rate_limit", "unavailable", "server", "timeout", "ended_early"}


class Cancel(threading.Event):
    """Set from another thread to end a stream."""

    def __init__(self) -> None:
        super().__init__()
        self._interrupts: list[Callable[[], None]] = []

    def on_set(self, interrupt: Callable[[], None]) -> None:
        """Have `interrupt` wake a read that is blocked. It may be called more than once."""
        self._interrupts.append(interrupt)
        if self.is_set():
            interrupt()

    def set(self) -> None:
        super().set()
        for interrupt in list(self._interrupts):
            interrupt()


@dataclass(frozen=True)
class Model:
    """What a model can do, and how it is to be asked."""

    name: str
    label: str = ""
    tools: bool = True
    images: bool = False
    pdfs: bool = False
    context_window: int | None = None
    options: Options = field(default_factory=Options)
    openers: tuple[str, ...] = ()
    """First messages to suggest in an empty chat."""
    toolset: str | None = None
    """The toolset that the new-chat form suggests with this model."""
    demo: bool = False
    """Scripted: labelled as such, free, and the default only when there is no other model."""
    max_image_bytes: int | None = None
    max_image_side: int | None = None
    max_request_bytes: int = 32_000_000
    max_tools: int | None = None

    def obstacle(self, file: Blob) -> str | None:
        """Why it cannot be shown this image or PDF, as words to follow the model's name."""
        if file.is_pdf and not self.pdfs:
            return "cannot read PDFs"
        if not file.is_image:
            return None
        if not self.images:
            return "cannot read images"
        if self.max_image_bytes and len(file.data) > self.max_image_bytes:
            return f"takes images of up to {self.max_image_bytes:,} bytes"
        if self.max_image_side and longest_side(file.data) > self.max_image_side:
            return f"takes images of up to {self.max_image_side:,} pixels a side"
        return None


class Provider(ABC):
    """A source of models, addressed as `key:model`. Shared between threads."""

    key: str
    label: str = ""
    models: Sequence[Model] = ()
    """Those offered without configuration."""

    @abstractmethod
    def stream(self, request: Request, cancel: Cancel) -> Iterator[StreamEvent]:
        """Yield one reply, ending in `ReplyEnd`, or raise `ProviderError`. Never retry.

        Once `cancel` is set, end promptly, with or without a `ReplyEnd`.
        """

    def describe(self, name: str) -> Model:
        """What is known about a model, without a network request."""
        return next((model for model in self.models if model.name == name), Model(name))

    def list_models(self) -> Sequence[Model]:
        """Fetch the provider's current models. May raise `ProviderError`."""
        return self.models

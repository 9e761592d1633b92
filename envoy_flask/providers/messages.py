"""What goes to a model and what comes back, in terms that belong to no provider.

Each wire protocol translates to and from these. Nothing here knows of the database.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from envoy_flask.providers.schemas import aliases_in, portable

StopReason = Literal["stop", "tool_calls", "length", "refusal", "pause"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


@dataclass(frozen=True)
class Blob:
    """An image, a PDF or a text file, inline."""

    name: str
    media_type: str
    data: bytes = field(repr=False)
    text: str | None = field(default=None, repr=False)
    """Of an office file: what a model gets in its place."""
    left_out: str | None = None
    """What `text` lacks, such as "2 pictures"."""

    @property
    def is_image(self) -> bool:
        """Whether it is an image of a kind that models read."""
        return self.media_type in {"image/png", "image/jpeg", "image/gif", "image/webp"}

    @property
    def is_pdf(self) -> bool:
        return self.media_type == "application/pdf"


@dataclass(frozen=True)
class ToolSpec:
    """A tool as the model is told of it."""

    name: str
    description: str
    schema: dict[str, Any]

    # Kept, since each step sends every tool again.
    @cached_property
    def portable_schema(self) -> dict[str, Any]:
        return portable(self.schema)

    @cached_property
    def plain_schema(self) -> dict[str, Any]:
        return portable(self.schema, plain=True)

    @cached_property
    def aliases(self) -> dict[str, str]:
        return aliases_in(self.schema)


@dataclass(frozen=True)
class CallRequest:
    """A call that a model asked for. `arguments` is its own text, which may not be JSON."""

    id: str
    name: str
    arguments: str
    cut_off: bool = False


@dataclass(frozen=True)
class ToolOutput:
    text: str
    is_error: bool = False
    files: tuple[Blob, ...] = ()


@dataclass(frozen=True)
class Exchange:
    """A call with its result. History holds only pairs, so no call can go unanswered."""

    call: CallRequest
    result: ToolOutput


@dataclass(frozen=True)
class UserMessage:
    text: str
    files: tuple[Blob, ...] = ()


@dataclass(frozen=True)
class AssistantMessage:
    """One earlier step. `opaque` is its `ReplyEnd.opaque`, for `model`'s provider alone."""

    text: str
    exchanges: tuple[Exchange, ...] = ()
    model: str = ""
    opaque: dict[str, Any] | None = None


Message = UserMessage | AssistantMessage


def files_of(message: Message) -> tuple[Blob, ...]:
    if isinstance(message, UserMessage):
        return message.files
    return tuple(file for each in message.exchanges for file in each.result.files)


@dataclass(frozen=True)
class Options:
    """An operator's choices for a model."""

    max_output: int | None = None
    reasoning_effort: str | None = None
    temperature: float | None = None
    web_search: bool = False
    tool_choice: str | None = None
    """`auto`, `required`, `none` or a tool's name. Sent on a turn's first step only."""
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    parameters: dict[str, Any] = field(default_factory=dict)
    no_streaming: bool = False


@dataclass(frozen=True)
class Request:
    model: str
    """The provider's own name for it, without `provider:`."""
    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    options: Options = field(default_factory=Options)
    first_step: bool = True
    silence_seconds: float = 210
    max_reply_characters: int = 2_000_000
    """Text, reasoning and arguments together."""
    max_reply_seconds: float = 3600
    gather_seconds: float = 0.05
    """How long tokens may gather before they are read. Longer costs less CPU and adds delay."""


@dataclass(frozen=True)
class Usage:
    """Token counts. `input` includes cache reads and writes; `output` includes reasoning."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0
    cost: float | None = field(default=None, compare=False)
    """US dollars, where the provider says what it billed."""


@dataclass(frozen=True, slots=True)
class TextDelta:
    text: str


@dataclass(frozen=True, slots=True)
class ReasoningDelta:
    text: str


@dataclass(frozen=True)
class TextWasReasoning:
    """The text so far has turned out to be the model's reasoning."""


@dataclass(frozen=True)
class ProviderCall:
    """A call that the provider ran itself, such as a web search. Shown, never dispatched."""

    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class ReplyEnd:
    """The last event of a stream that did not fail. Calls are known only here."""

    reason: StopReason
    calls: tuple[CallRequest, ...] = ()
    usage: Usage | None = None
    opaque: dict[str, Any] | None = None
    sources: tuple[dict[str, str], ...] = ()
    """The `url` and `title` of each page that a web search brought."""


StreamEvent = TextDelta | ReasoningDelta | TextWasReasoning | ProviderCall | ReplyEnd

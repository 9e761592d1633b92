"""What Envoy tells a host or a plugin about calls and turns. Secret arguments are masked."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar

__all__ = [
    "CallInfo",
    "CallResult",
    "CallUpdate",
    "Error",
    "Event",
    "Finish",
    "MessageInfo",
    "ProviderCallUpdate",
    "Reasoning",
    "StepFinish",
    "StepStart",
    "Text",
    "TurnEvent",
]


@dataclass(frozen=True)
class CallInfo:
    id: str
    chat_id: str
    """For a call with no chat, the id of its caller, which begins with `direct-`."""
    owner: str
    user_id: str | None
    tool: str
    arguments: dict[str, Any]
    revision: int
    """Of the arguments. Give it with a decision, so that it cannot apply to later ones."""
    summary: str | None
    status: str
    approvers: tuple[str, ...]
    """The roles that it still waits for. `can_decide` is asked about one at a time."""
    preview: tuple[dict[str, Any], ...] = ()
    """The blocks that say what it would do, each with a `type`."""
    sources: dict[str, str] = field(default_factory=dict)
    """In a marked chat, by argument: `person`, `trusted`, `untrusted` or `model`."""
    needs: dict[str, Any] | None = None
    """What it waits for from its requester, of the `kind` `credential` or `question`."""


@dataclass(frozen=True)
class MessageInfo:
    role: str
    text: str
    status: str
    error: str | None
    calls: tuple[CallInfo, ...]


@dataclass(frozen=True)
class Event:
    """Given to the `envoy_event` hook after the change has been committed."""

    type: str
    """`turn.started`, `turn.finished`, `chat.deleted`, or `call.` and the ledger's event."""
    at: datetime
    chat_id: str
    owner: str
    call: CallInfo | None = None
    actor: str | None = None
    reason: str | None = None
    url: str | None = None
    """Where a person sees it: the approval if it waits for a role, else the chat."""
    result: Any = None
    """For `call.settled`. Webhooks do not get it."""


@dataclass(frozen=True, kw_only=True)
class TurnEvent:
    """One piece of a turn, for a program that follows it."""

    type: ClassVar[str]


@dataclass(frozen=True, kw_only=True)
class StepStart(TurnEvent):
    """If it comes again for the same step, the step was retried: forget its text so far."""

    type = "step_start"
    step: int
    model: str


@dataclass(frozen=True, kw_only=True)
class Text(TurnEvent):
    type = "text"
    step: int
    text: str


@dataclass(frozen=True, kw_only=True)
class Reasoning(TurnEvent):
    type = "reasoning"
    step: int
    text: str


@dataclass(frozen=True, kw_only=True)
class StepFinish(TurnEvent):
    type = "step_finish"
    step: int
    reason: str
    """`stop`, `tool_calls`, `length`, `refusal`, `pause`, `stopped` or `failed`."""
    usage: dict[str, int] | None


@dataclass(frozen=True, kw_only=True)
class CallUpdate(TurnEvent):
    """A call is new, or its status or arguments have changed."""

    type = "call"
    step: int
    call: CallInfo


@dataclass(frozen=True, kw_only=True)
class CallResult(TurnEvent):
    type = "result"
    step: int
    call: CallInfo
    result: Any
    files: tuple[dict[str, str], ...] = ()
    """The `name`, `media_type` and `url` of each."""


@dataclass(frozen=True, kw_only=True)
class ProviderCallUpdate(TurnEvent):
    """A call that the provider ran itself, such as a web search."""

    type = "provider_call"
    step: int
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Error(TurnEvent):
    type = "error"
    step: int
    kind: str
    error: str


@dataclass(frozen=True, kw_only=True)
class Finish(TurnEvent):
    """The last event: nothing more happens until someone acts."""

    type = "finish"
    state: str
    """`idle` or `waiting`."""
    revision: int

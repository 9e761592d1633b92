"""What Envoy tells a host or a plugin about calls and turns. Secret arguments are masked."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class CallInfo:
    id: str
    chat_id: str
    owner: str
    user_id: str | None
    tool: str
    arguments: dict[str, Any]
    summary: str | None
    status: str
    approvers: tuple[str, ...]
    """The roles that it still waits for. `can_decide` is asked about one at a time."""


@dataclass(frozen=True)
class Event:
    """Given to the `envoy_event` hook once what it tells of is committed."""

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

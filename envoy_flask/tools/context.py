"""What a tool and its rules know about the call in hand, and how a rule asks for a person."""

import math
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from envoy_flask.text import storable
from envoy_flask.tools.questions import Question


@dataclass(frozen=True, kw_only=True)
class ToolContext:
    user: Any = None
    """The host's own object, freshly loaded. None for a visitor."""
    user_id: str | None = None
    roles: frozenset[str] = frozenset()
    owner: Any = None
    chat_id: str = ""
    call_id: str = ""
    """Unique and stable, so it serves as an idempotency key. Empty while tools are offered."""
    tool_name: str = ""
    state: dict[str, Any] = field(default_factory=dict, repr=False)
    """JSON that is kept per chat and plugin."""
    keeps_state: bool = True
    """False for an agent's call with no conversation, which must leave nothing for the next."""
    settings: Any = field(default=None, repr=False)
    assistant: str | None = None
    """The key of the one that the chat began with."""
    credential: str | None = field(default=None, repr=False)
    """The person's own token, for a tool that declares one."""
    answer: dict[str, Any] | None = field(default=None, repr=False)
    """The values for the `Question` that this call last raised."""
    question_state: Any = field(default=None, repr=False)
    around: Callable[["ToolContext"], AbstractContextManager[Any]] | None = field(
        default=None, repr=False
    )
    put_question: Callable[[Question], dict[str, Any] | None] | None = field(
        default=None, repr=False
    )
    stop: threading.Event = field(default_factory=threading.Event, repr=False)
    report: Callable[[str], object] | None = field(default=None, repr=False)

    @property
    def cancelled(self) -> bool:
        """Whether the person pressed Stop. The tool decides where it is safe to end."""
        return self.stop.is_set()

    def as_host(self) -> AbstractContextManager[Any]:
        """The host's `around_call`, within which a tool's code runs."""
        return self.around(self) if self.around else nullcontext()

    def ask(self, question: Question) -> dict[str, Any] | None:
        """Ask in mid-run, holding the thread. None if nobody answers before the timeout."""
        return self.put_question(question) if self.put_question else None

    def progress(self, text: str) -> None:
        """Show a line in the call's card while it runs."""
        if self.report is not None:
            self.report(storable(str(text)))


@dataclass(frozen=True)
class Ask:
    reason: str
    approver: str | Sequence[str] | None = None
    """The role that must approve, or several that all must. Without one, the requester does."""
    expires_in: float | timedelta | None = None
    """Seconds after which an unanswered call is declined."""

    def __post_init__(self) -> None:
        if not isinstance(self.reason, str):
            raise TypeError("Ask's reason must be text.")
        roles = self.approver if isinstance(self.approver, list | tuple) else [self.approver]
        are_names = bool(roles) and all(isinstance(role, str) and role for role in roles)
        if self.approver is not None and not are_names:
            raise TypeError("Ask's approver must be the name of a role, a list of them, or None.")
        if self.seconds is not None and not 0 < self.seconds < math.inf:
            raise ValueError("Ask's expires_in must be a positive number of seconds, or None.")

    @property
    def seconds(self) -> float | None:
        if isinstance(self.expires_in, timedelta):
            return self.expires_in.total_seconds()
        return self.expires_in


@dataclass(frozen=True)
class Unconfigured:
    """Stands in for settings that could not be read. The gate withholds the plugin's tools."""

    faults: Mapping[str, str]
    """What is wrong, by the name of the setting."""

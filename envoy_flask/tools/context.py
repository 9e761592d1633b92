"""What a tool and its rules know about the call in hand."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from envoy_flask.tools.text import storable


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
    settings: Any = field(default=None, repr=False)
    stop: threading.Event = field(default_factory=threading.Event, repr=False)
    report: Callable[[str], object] | None = field(default=None, repr=False)

    @property
    def cancelled(self) -> bool:
        """Whether the person pressed Stop. The tool decides where it is safe to end."""
        return self.stop.is_set()

    def progress(self, text: str) -> None:
        """Show a line in the call's card while it runs."""
        if self.report is not None:
            self.report(storable(str(text)))

"""A job: a request to run a queued step or call. Running one twice changes nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Self

from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.caller import Caller
from envoy_flask.db.tables.chat import Message

MAX_RESTARTS = 2
"""How often a job that is safe to repeat starts again after its process has died."""
REPLAY_THREADS = 4
"""In each process. Replays have threads of their own, so that they take none from chats."""


@dataclass(frozen=True)
class Job:
    kind: Literal["step", "call", "verify", "refresh", "backlog", "replay"]
    id: str
    caller_id: str
    # Keys for the limits on one tool's and one plugin's threads. A step's `tool` is its lane.
    tool: str = ""
    user_id: str = field(default="", compare=False)
    owner: str = field(default="", compare=False)

    @classmethod
    def of(cls, row: Message | Call, caller: Caller | None = None) -> Self:
        if isinstance(row, Call):
            kind: Literal["call", "verify"] = "verify" if row.status == "unknown" else "call"
            return cls(kind, row.id, row.caller_id, row.tool, row.user_id or "", row.owner)
        whose = (caller.user_id or "", caller.owner) if caller else ("", "")
        return cls("step", str(row.id), row.chat_id, row.lane or "", *whose)


@dataclass(frozen=True)
class Handler:
    """What to do with one kind of job."""

    run: Callable[[Job], None]
    recover: Callable[[Job], None] = lambda job: None
    """Handles a job whose lease or timeout has expired. It rechecks under the caller's lock."""
    give_up: Callable[[Job, str], None] | None = None
    """Handles a job that did not start in time. The second argument is the cause."""

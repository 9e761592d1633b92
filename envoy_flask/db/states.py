"""The states of calls, steps and chats, and every move between them. Columns hold the values."""

from enum import StrEnum


class CallState(StrEnum):
    PENDING = "pending"
    """Waits for a person."""
    HELD = "held"
    """Waits for an earlier call of its step that has its serial key. Its status is `queued`."""
    QUEUED = "queued"
    RUNNING = "running"
    ON_CLIENT = "on_client"
    """The API's client runs it, so it has no lease. Its status is `running`."""
    OK = "ok"
    FAILED = "failed"
    DENIED = "denied"
    DECLINED = "declined"
    UNKNOWN = "unknown"
    """It may or may not have acted."""


class StepState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    STOPPED = "stopped"
    FAILED = "failed"


class ChatState(StrEnum):
    IDLE = "idle"
    RESPONDING = "responding"
    WAITING = "waiting"
    """Nothing happens until a person, or the API's client, answers a call."""
    STOPPING = "stopping"
    """Stop was asked for, and something still runs. Its `state` is one of the two above."""


# From each state, the states that may follow. None is a new row. A state with no entry is final.
MOVES: dict[type[StrEnum], dict[str | None, tuple[str, ...]]] = {
    CallState: {
        None: ("pending", "held", "queued", "failed", "denied", "declined"),
        "pending": ("held", "queued", "denied", "declined"),
        "held": ("queued", "declined"),
        "queued": ("running", "on_client", "pending", "failed", "denied", "declined"),
        "running": ("ok", "failed", "denied", "unknown", "queued", "pending"),
        "on_client": ("ok", "failed", "denied", "unknown"),
    },
    StepState: {
        "queued": ("running", "stopped"),
        "running": ("done", "stopped", "failed", "queued"),
        "failed": ("queued",),
    },
    ChatState: {
        "idle": ("responding",),
        "responding": ("waiting", "stopping", "idle"),
        "waiting": ("responding", "stopping", "idle"),
        "stopping": ("idle",),
    },
}


def check_move(before: str | None, after: StrEnum) -> None:
    if after not in MOVES[type(after)].get(before, ()):
        raise RuntimeError(f"{type(after).__name__} cannot go from {before} to {after}.")

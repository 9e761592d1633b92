"""The states of calls, steps and chats, and every move between them. Columns hold the values."""

from enum import StrEnum


class CallState(StrEnum):
    CONFIRMATION = "confirmation"
    """Waits for its requester to agree."""
    APPROVAL = "approval"
    """Waits for people with a role to agree."""
    CREDENTIAL = "credential"
    """Waits for its requester to connect an account."""
    QUESTION = "question"
    """Waits for its requester to answer the tool."""
    HELD = "held"
    """Waits for an earlier call of its caller that has the same serial key."""
    QUEUED = "queued"
    RUNNING = "running"
    ON_CLIENT = "on_client"
    """The API's client runs it, so it has no lease."""
    OK = "ok"
    FAILED = "failed"
    DENIED = "denied"
    DECLINED = "declined"
    UNKNOWN = "unknown"
    """It may or may not have acted."""
    RESOLVED = "resolved"
    """It was unknown, and what happened has been recorded. Its badge stays `unknown`."""


_PENDING = ("confirmation", "approval", "credential", "question")
OUTCOMES = ("ok", "failed", "denied", "declined", "unknown")
STATUS_OF: dict[str, str] = {
    **{state.value: state.value for state in CallState},
    **dict.fromkeys(_PENDING, "pending"),
    "held": "queued",
    "on_client": "running",
    "resolved": "unknown",
}
"""What badges, the API and the ledger call each state."""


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


_NOT_RUN = ("failed", "denied", "declined")
_AFTER_A_WAIT = ("held", "queued", "denied", "declined")

# From each state, the states that may follow. None is a new row. A state with no entry is final.
MOVES: dict[type[StrEnum], dict[str | None, tuple[str, ...]]] = {
    CallState: {
        None: ("confirmation", "approval", "credential", "held", "queued", *_NOT_RUN),
        "confirmation": ("confirmation", "approval", *_AFTER_A_WAIT),
        "approval": ("confirmation", "approval", *_AFTER_A_WAIT),
        "credential": _AFTER_A_WAIT,
        "question": _AFTER_A_WAIT,
        "held": ("queued", "denied", "declined"),
        "queued": (
            *("running", "on_client", "confirmation", "approval", "credential"),
            *("held", "queued", *_NOT_RUN),
        ),
        "running": ("ok", "failed", "denied", "unknown", "held", "queued", "question"),
        "on_client": ("ok", "failed", "denied", "unknown"),
        "unknown": ("resolved",),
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

"""Replies that are being written now, held in memory between saves."""

from dataclasses import dataclass, field


@dataclass(eq=False)
class Draft:
    """The lists only grow. A reader remembers how many pieces it has seen, and needs no lock.

    It holds only while its message is `running` in the same `attempt`.
    """

    chat_id: str
    message_id: int
    attempt: int
    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    input_estimate: int = 0


Drafts = dict[str, Draft]
"""By chat id. A draft is in place before its step's `chat` hint, and stays until it is stored."""

"""Replies that are being written now, held in memory between saves."""

from dataclasses import dataclass, field

from envoy_flask.db.tables.chat import Message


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
    is_relayed: bool = False
    """It is a copy of another process's, so the database can be ahead of it."""

    def continues(self, message: Message) -> bool:
        current = (message.id, message.attempt) == (self.message_id, self.attempt)
        return current and message.status == "running"

    def columns(self) -> dict[str, str | int]:
        return {
            "text": "".join(self.text),
            "reasoning": "".join(self.reasoning),
            "input_estimate": self.input_estimate,
        }


@dataclass
class Cursor:
    """How far one of a draft's growing lists has been read."""

    items: int = 0
    characters: int = 0

    def advance(self, source: list[str]) -> tuple[int, str]:
        unread, start = source[self.items :], self.characters
        new = "".join(unread)
        self.items += len(unread)
        self.characters += len(new)
        return start, new


Drafts = dict[str, Draft]
"""By chat id. A draft is in place before its step's `chat` hint, and stays until it is stored."""

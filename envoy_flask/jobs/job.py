"""A job: a hint that a step or a call is queued. Running one twice changes nothing."""

from dataclasses import dataclass
from typing import Literal, Self

from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Message


@dataclass(frozen=True)
class Job:
    kind: Literal["step", "call"]
    id: str
    chat_id: str
    # Whose shares of the pool a call counts against.
    tool: str = ""
    user_id: str = ""

    @classmethod
    def for_step(cls, message: Message) -> Self:
        return cls("step", str(message.id), message.chat_id)

    @classmethod
    def for_call(cls, call: Call) -> Self:
        return cls("call", call.id, call.chat_id, call.tool, call.user_id or "")

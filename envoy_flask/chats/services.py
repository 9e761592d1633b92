"""What the modules of this package are given to work with."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, fields

from envoy_flask.calls.services import CallServices
from envoy_flask.chats.turns import ChatTransaction
from envoy_flask.jobs.runner import Runner
from envoy_flask.live.drafts import Drafts
from envoy_flask.person import Person
from envoy_flask.usage.tally import Tally


@dataclass(frozen=True)
class ChatServices(CallServices):
    drafts: Drafts
    runner: Runner
    tally: Tally

    def locked(
        self, caller_id: str, person: Person | None = None
    ) -> AbstractContextManager[ChatTransaction]:
        return self.transactions.locked(ChatTransaction, caller_id, person)

    @property
    def of_calls(self) -> CallServices:
        """For work on callers of any kind."""
        return CallServices(
            **{each.name: getattr(self, each.name) for each in fields(CallServices)}
        )

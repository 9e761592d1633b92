"""The caller of calls that have no chat: one for each person, toolset and agent token.

Each of its conversations is a caller too, with a state of its own. Such a caller's id is the first
one's, a dot, and a digest of the conversation's name.
"""

from datetime import datetime
from typing import Any, ClassVar

from sqlalchemy import ColumnElement
from sqlalchemy.orm import Mapped, mapped_column, validates

from envoy_flask.db.tables.base import Base, utc_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.caller import TextOrParameter, family_of
from envoy_flask.person import Person
from envoy_flask.tools.gate_values import CallerKind


class DirectCaller(Base):
    __tablename__ = "envoy_direct_caller"

    id: Mapped[str] = mapped_column(primary_key=True)
    owner: Mapped[str]
    user_id: Mapped[str | None] = mapped_column(index=True, nullable=False)
    user_name: Mapped[str]
    toolset: Mapped[str | None] = mapped_column(nullable=False)
    token_id: Mapped[str | None] = mapped_column(index=True)
    via: Mapped[str | None]
    mark: Mapped[str | None]
    plugin_state: Mapped[dict[str, Any]] = mapped_column(default=dict)
    revision: Mapped[int] = mapped_column(default=0)
    changed_at: Mapped[datetime] = mapped_column(default=utc_now)

    # Attributes that `Caller` requires and a direct caller does not use.
    origin: ClassVar[str] = "direct"
    visitor_id: ClassVar[None] = None
    prompt_version_ids: ClassVar[tuple[int, ...]] = ()
    assistant: ClassVar[None] = None
    triggered_by: ClassVar[None] = None
    trace: ClassVar[None] = None
    read_only: ClassVar[bool] = False
    stopping: ClassVar[bool] = False
    meanwhile: ClassVar[None] = None
    is_attended: ClassVar[bool] = False

    @staticmethod
    def calls_of(owner: TextOrParameter, family: TextOrParameter) -> ColumnElement[bool]:
        """Spans all its conversations, so that a new one escapes no limit and no `unknown` call."""
        return (Call.owner == owner) & Call.direct_id.startswith(family)

    @property
    def its_calls(self) -> ColumnElement[bool]:
        return self.calls_of(self.owner, family_of(self.id))

    @property
    def keeps_state(self) -> bool:
        """Outside a conversation, an agent's next call may be for another customer."""
        return not self.token_id or "." in self.id

    @validates("plugin_state")
    def _state_to_keep(self, _: str, state: dict[str, Any]) -> dict[str, Any]:
        return state if self.keeps_state else {}

    @property
    def call_columns(self) -> dict[str, Any]:
        person = {"owner": self.owner, "user_id": self.user_id, "user_name": self.user_name}
        return {"direct_id": self.id, **person}

    @property
    def kind(self) -> CallerKind:
        return "agent" if self.token_id else "program"

    def belongs_to(self, person: Person) -> bool:
        return not person.is_visitor and (person.id, person.owner) == (self.user_id, self.owner)

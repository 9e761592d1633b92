"""Calls, and the decisions that people make on them."""

from datetime import datetime
from typing import Any, cast

from sqlalchemy import ColumnElement, ForeignKey, Index, Text, bindparam, case, literal, select
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, Session, joinedload, mapped_column, relationship
from sqlalchemy.sql.schema import ScalarElementColumnDefault

from envoy_flask.db.states import OUTCOMES, STATUS_OF, CallState
from envoy_flask.db.tables.attachment import Attachment
from envoy_flask.db.tables.base import Base, Leased, Serial, counter, new_id, typed, utc_now, where
from envoy_flask.db.tables.call_values import Dialogue, Followup, Origin, Output, Trust
from envoy_flask.db.tables.caller import HEIR_PREFIX
from envoy_flask.tools import gate
from envoy_flask.tools.gate_values import REQUESTER, Consent, Grounds


class Decision(Base):
    __tablename__ = "envoy_decision"

    id: Mapped[Serial]
    call_id: Mapped[str] = mapped_column(ForeignKey("envoy_call.id"), index=True)
    user_id: Mapped[str]
    user_name: Mapped[str]
    role: Mapped[str]
    arguments_revision: Mapped[int]
    approved: Mapped[bool]
    edited: Mapped[bool] = mapped_column(default=False)
    reason: Mapped[str] = mapped_column(default="")
    at: Mapped[datetime] = mapped_column(default=utc_now)
    reviewed: Mapped[dict[str, Any] | None] = mapped_column("shown")
    """The `reasons` and the `preview` that the person saw when deciding."""
    grant_id: Mapped[str | None]
    """The standing approval that made it, in its giver's name."""

    @property
    def is_only_edit(self) -> bool:
        """Whether it changed the arguments, and left it to a later decision to approve them."""
        if self.reviewed and "only_edited" in self.reviewed:
            return bool(self.reviewed["only_edited"])
        return self.edited and self.role == REQUESTER


class Call(Leased, Base):
    __tablename__ = "envoy_call"
    __table_args__ = (
        Index(None, "chat_id", "revision"),
        Index(None, "state", "owner"),
        Index(None, "serial_key", "state", **where("serial_key IS NOT NULL")),
        Index(None, "direct_id", "created_at", **where("direct_id IS NOT NULL")),
        Index(None, "finished_at", **where("direct_id IS NOT NULL")),
    )

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    chat_id: Mapped[str | None] = mapped_column(ForeignKey("envoy_chat.id"))
    direct_id: Mapped[str | None]
    """Its caller, where it has no chat."""
    message_id: Mapped[int | None] = mapped_column(ForeignKey("envoy_message.id"), index=True)
    position: Mapped[int]
    revision: Mapped[int] = mapped_column(default=0)
    copy_of: Mapped[str | None]
    """In the copy of a shared chat: the call that really ran."""
    undoes: Mapped[str | None]
    """The call that this one takes back."""

    # Copied from the caller, which an approver may not read.
    owner: Mapped[str]
    user_id: Mapped[str | None]
    user_name: Mapped[str]
    token_id: Mapped[str | None]
    """The API token that it was made with, where it has no chat."""
    origin: Mapped[Origin] = typed(Origin)

    tool: Mapped[str]
    plugin: Mapped[str | None]
    access: Mapped[str] = mapped_column(default="write")
    serial_key: Mapped[str | None]
    """Calls that share it run one at a time, whoever made them."""
    asked_arguments: Mapped[str]
    """The model's own text. It may hold secrets, and goes only back to the model."""
    shown_arguments: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """With secrets masked: for pages, the API, the ledger and events."""
    secret_arguments: Mapped[dict[str, Any] | None] = mapped_column("arguments")
    """The real values of those that hold a mask. None unless the arguments are valid.

    A call from before version 0.3 has all of its arguments here.
    """
    arguments_revision: Mapped[int] = mapped_column(default=1)
    """Rises when what people are asked changes. An approval holds for one revision."""
    summary: Mapped[str | None]
    trust: Mapped[Trust] = typed(Trust)

    state: Mapped[str]
    """A `CallState`. Only `calls/applying.py` changes it."""
    since: Mapped[datetime] = mapped_column(default=utc_now)
    """When its present wait began: for a person, or in the queue."""
    consent: Mapped[Consent] = typed(Consent)
    grounds: Mapped[Grounds] = typed(Grounds)
    dialogue: Mapped[Dialogue] = typed(Dialogue)
    deadline: Mapped[datetime | None]
    """When it expires, if pending; when it times out, if running."""
    due_at: Mapped[datetime | None]
    """When to tell its approvers, if pending; when to ask its tool's `verify`, if unknown."""
    notices: Mapped[int] = counter()

    output: Mapped[Output] = typed(Output)
    model_text: Mapped[str] = mapped_column(default="")
    followup: Mapped[Followup] = typed(Followup)

    created_at: Mapped[datetime] = mapped_column(default=utc_now)
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    decisions: Mapped[list[Decision]] = relationship(order_by=Decision.id, lazy="selectin")
    files: Mapped[list[Attachment]] = relationship(
        order_by=Attachment.position, lazy="raise", viewonly=True
    )

    @classmethod
    def new(cls, **columns: Any) -> "Call":
        """With its defaults in place at once. The ORM would fill them in only as it inserts."""
        call = cls(**columns, decisions=[])
        vars(call).update(_DEFAULTS | vars(call))
        return call

    @classmethod
    def has_status(cls, *statuses: str) -> ColumnElement[bool]:
        # A list of plain values would have the statement's text put together at each use.
        states = (literal(state, Text) for state in STATUS_OF if STATUS_OF[state] in statuses)
        return cls.state.in_(list(states))

    @hybrid_property
    def status(self) -> str:
        """Its state as badges, the API and the ledger name it. Filter with `has_status`."""
        return STATUS_OF[self.state]

    @status.inplace.expression
    @classmethod
    def _status_in_sql(cls) -> ColumnElement[str]:
        return case(STATUS_OF, value=cls.state).label("status")

    @property
    def arguments(self) -> dict[str, Any] | None:
        """Validated: what runs. It may hold secrets."""
        secret = self.secret_arguments
        return None if secret is None else self.shown_arguments | secret

    @property
    def is_settled(self) -> bool:
        return self.status in OUTCOMES

    @property
    def shows_live_data(self) -> bool:
        """Whether it waits for approval with a preview or facts, which may go out of date."""
        return bool(self.awaited) and bool(self.consent.preview or self.grounds.facts)

    @property
    def cause(self) -> str | None:
        """Why it was denied or failed before its tool was entered. So it is never a result."""
        result = self.output.result
        is_refused = self.status in ("denied", "failed") and self.started_at is None
        return result.get("error") if is_refused and isinstance(result, dict) else None

    @property
    def caller_id(self) -> str:
        return self.chat_id or self.direct_id or ""

    @property
    def outlived_its_chat(self) -> bool:
        return (self.direct_id or "").startswith(HEIR_PREFIX)

    @property
    def asker(self) -> str:
        return f"{self.origin.via}, for {self.user_name}" if self.origin.via else self.user_name

    @property
    def approvals(self) -> list[Decision]:
        """Those that hold for what it asks now."""
        now = self.arguments_revision
        return [each for each in self.decisions if each.approved and each.arguments_revision == now]

    @property
    def awaited(self) -> list[str]:
        """Whose turn it is to approve: `REQUESTER`, or else roles."""
        if self.state not in (CallState.CONFIRMATION, CallState.APPROVAL):
            return []
        return gate.awaited(self.consent, self.approvals, self.user_id)

    @property
    def awaits_role(self) -> bool:
        return self.state == CallState.APPROVAL

    @property
    def is_withdrawn(self) -> bool:
        """Whether a requester took it back while it waited for others."""
        is_theirs = any(not each.approved and each.role == REQUESTER for each in self.decisions)
        awaited = gate.awaited(self.consent, self.approvals, self.user_id)
        return is_theirs and any(role != REQUESTER for role in awaited)


_DEFAULTS = {
    column.key: column.default.arg
    for column in Call.__table__.columns
    if isinstance(column.default, ScalarElementColumnDefault)
}


class SerialKey(Base):
    """A key that a job holds. It outlasts its call's timeout, until the tool's thread has ended."""

    __tablename__ = "envoy_serial_key"

    key: Mapped[str] = mapped_column(primary_key=True)
    lease_token: Mapped[str]
    lease_until: Mapped[datetime]


_WITH_DECISIONS = select(Call).where(Call.id == bindparam("id")).options(joinedload(Call.decisions))


def find_call(session: Session, call_id: str) -> Call | None:
    """With its decisions in one query, where `session.get` would make two."""
    if loaded := session.identity_map.get(session.identity_key(Call, call_id)):
        return cast(Call, loaded)
    return session.scalars(_WITH_DECISIONS, {"id": call_id}).unique().one_or_none()

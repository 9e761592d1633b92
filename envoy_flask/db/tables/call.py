"""Calls, and the decisions that people make on them."""

from copy import deepcopy
from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from envoy_flask.db.states import CallState
from envoy_flask.db.tables.attachment import Attachment
from envoy_flask.db.tables.base import Base, Json, Leased, Serial, new_id, utc_now
from envoy_flask.events import CallInfo

OUTCOMES = ("ok", "failed", "denied", "declined", "unknown")

REQUESTER = ""
"""Stands in for a role where the consent needed is that of the person who asked."""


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


class Call(Leased, Base):
    __tablename__ = "envoy_call"
    __table_args__ = (Index(None, "chat_id", "revision"), Index(None, "status", "owner"))

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    chat_id: Mapped[str] = mapped_column(ForeignKey("envoy_chat.id"))
    message_id: Mapped[int] = mapped_column(ForeignKey("envoy_message.id"), index=True)
    position: Mapped[int]
    revision: Mapped[int] = mapped_column(default=0)
    # Copied from the caller, which an approver may not read.
    owner: Mapped[str]
    user_id: Mapped[str | None]
    user_name: Mapped[str]

    provider_id: Mapped[str]
    tool: Mapped[str]
    plugin: Mapped[str | None]
    access: Mapped[str] = mapped_column(default="write")
    on_client: Mapped[bool] = mapped_column(default=False)
    serial: Mapped[bool] = mapped_column(default=False)
    held: Mapped[bool] = mapped_column(default=False)

    asked_arguments: Mapped[str]
    """The model's own text. It may hold secrets, and goes only back to the model."""
    arguments: Mapped[dict[str, Any] | None]
    """Validated: what runs. It may hold secrets."""
    shown_arguments: Mapped[dict[str, Any]] = mapped_column(default=dict)
    """The same with secrets masked: for pages, the API, the ledger and events."""
    arguments_revision: Mapped[int] = mapped_column(default=1)
    """Rises when the question changes. An approval holds for one revision."""
    edited: Mapped[bool] = mapped_column(default=False)
    summary: Mapped[str | None]

    status: Mapped[str]
    demands: Mapped[list[dict[str, Any]]] = mapped_column(default=list)
    """The `reason`, `approver` and `rule` of each rule that asks for consent."""
    needs_role: Mapped[bool] = mapped_column(default=False)
    """Whether a demand names an approver, for the inbox to filter by."""
    unstaffed: Mapped[list[str]] = mapped_column(default=list)
    """Roles asked for that nobody, the requester aside, was known to hold."""
    deadline: Mapped[datetime | None]
    """When it expires, if pending; when it times out, if running."""
    progress: Mapped[str | None]

    result: Mapped[Any] = mapped_column(Json, nullable=True)
    model_text: Mapped[str] = mapped_column(default="")
    warning: Mapped[str | None]
    late: Mapped[dict[str, Any] | None]
    """The `status` and `result` that came after the call had been given up on."""
    resolution: Mapped[dict[str, Any] | None]
    """A person's record of an `unknown` call: `happened`, `note`, `user_id` and `user_name`."""

    created_at: Mapped[datetime] = mapped_column(default=utc_now)
    asked_at: Mapped[datetime | None]
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    decisions: Mapped[list[Decision]] = relationship(order_by=Decision.id, lazy="selectin")
    files: Mapped[list[Attachment]] = relationship(
        order_by=Attachment.position, lazy="raise", viewonly=True
    )

    @property
    def caller_id(self) -> str:
        return self.chat_id

    @property
    def state(self) -> CallState:
        if self.status == "queued" and self.held:
            return CallState.HELD
        on_client = self.status == "running" and self.on_client
        return CallState.ON_CLIENT if on_client else CallState(self.status)

    @property
    def is_settled(self) -> bool:
        return self.status in OUTCOMES

    @property
    def approvers(self) -> list[str]:
        """The roles that must approve. With any, the requester cannot."""
        return sorted({demand["approver"] for demand in self.demands if demand["approver"]})

    @property
    def awaited(self) -> list[str]:
        """The roles, or `REQUESTER`, that have yet to approve the present arguments."""
        approved = {
            decision.role
            for decision in self.decisions
            if decision.approved and decision.arguments_revision == self.arguments_revision
        }
        if self.approvers:
            return [role for role in self.approvers if role not in approved]
        return [REQUESTER] if self.demands and not approved else []

    def info(self) -> CallInfo:
        """A copy for a host or a plugin."""
        return CallInfo(
            id=self.id,
            chat_id=self.chat_id,
            owner=self.owner,
            user_id=self.user_id,
            tool=self.tool,
            arguments=deepcopy(self.shown_arguments),
            revision=self.arguments_revision,
            summary=self.summary,
            status=self.status,
            approvers=tuple(filter(None, self.awaited)) if self.status == "pending" else (),
        )

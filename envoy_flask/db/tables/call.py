"""Calls, and the decisions that people make on them."""

import json
from collections.abc import Callable
from copy import deepcopy
from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, Session, joinedload, mapped_column, relationship

from envoy_flask.db.states import CallState
from envoy_flask.db.tables.attachment import Attachment
from envoy_flask.db.tables.base import (
    Base,
    Json,
    Leased,
    Serial,
    counter,
    flag,
    new_id,
    utc_now,
    where,
)
from envoy_flask.db.tables.caller import HEIR_PREFIX, known_as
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
    shown: Mapped[dict[str, Any] | None]
    """The `reasons` and the `preview` that it was made on."""
    grant_id: Mapped[str | None]
    """The standing approval that made it, in its giver's name."""


class Call(Leased, Base):
    __tablename__ = "envoy_call"
    __table_args__ = (
        Index(None, "chat_id", "revision"),
        Index(None, "status", "owner"),
        Index(None, "serial_key", "status", **where("serial_key IS NOT NULL")),
        Index(None, "direct_id", "created_at", **where("direct_id IS NOT NULL")),
        Index(None, "verify_at", **where("verify_at IS NOT NULL")),
    )

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    chat_id: Mapped[str | None] = mapped_column(ForeignKey("envoy_chat.id"))
    direct_id: Mapped[str | None]
    """Its caller, where it has no chat."""
    copy_of: Mapped[str | None]
    """In the copy of a shared chat: the call that really ran."""
    message_id: Mapped[int | None] = mapped_column(ForeignKey("envoy_message.id"), index=True)
    position: Mapped[int]
    revision: Mapped[int] = mapped_column(default=0)
    # Copied from the caller, which an approver may not read.
    owner: Mapped[str]
    user_id: Mapped[str | None]
    user_name: Mapped[str]
    via: Mapped[str | None]
    """The agent or automation that asked in that person's name."""
    token_id: Mapped[str | None]
    """The API token that it was made with, where it has no chat."""
    triggered_by: Mapped[str | None]
    """The user who started that automation's run, and so cannot approve for a role either."""

    provider_id: Mapped[str]
    tool: Mapped[str]
    plugin: Mapped[str | None]
    access: Mapped[str] = mapped_column(default="write")
    on_client: Mapped[bool] = mapped_column(default=False)
    serial: Mapped[bool] = mapped_column(default=False)
    held: Mapped[bool] = mapped_column(default=False)
    serial_key: Mapped[str | None]
    """Calls that share it run one at a time, whoever's they are."""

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
    mark: Mapped[str | None]
    """Its caller's, as it stood when the call was written."""
    sources: Mapped[dict[str, Any] | None]
    """Under a mark: a `provenance.Source` for each argument that holds a value."""
    vouched: Mapped[bool] = flag()
    """Under a mark: whether its targets, numbers and links were all vouched for."""
    steered: Mapped[bool] = flag()
    """Whether outsiders may have chosen an argument, or its plugin's state. If so, its result
    vouches for nothing."""
    returns: Mapped[str | None]
    """`untrusted` or `trusted`, as its tool was declared."""
    preview: Mapped[list[dict[str, Any]] | None]
    preview_digest: Mapped[str | None]
    stale_preview: Mapped[list[dict[str, Any]] | None]
    """The one that was approved, where a change in it has the call ask again."""

    status: Mapped[str]
    demands: Mapped[list[dict[str, Any]]] = mapped_column(default=list)
    """The `reason`, `approver` and `rule` of each rule that asks for consent."""
    needs_role: Mapped[bool] = mapped_column(default=False)
    """Whether a demand names an approver, for the inbox to filter by."""
    two_people: Mapped[bool] = flag()
    """Whether its two roles must approve through two people."""
    grant_terms: Mapped[dict[str, Any] | None]
    """Where its card offers a standing approval: the `argument` that bounds one, or None."""
    needs: Mapped[dict[str, Any] | None]
    """What its requester is to give: of the `kind` `credential` or `question`."""
    answers: Mapped[list[dict[str, Any]] | None]
    """For each question: its `message` and `state`, the `values`, and those that were `typed`."""
    unstaffed: Mapped[list[str]] = mapped_column(default=list)
    """Roles asked for that nobody, the requester aside, was known to hold."""
    deadline: Mapped[datetime | None]
    """When it expires, if pending; when it times out, if running."""
    progress: Mapped[str | None]
    notify_at: Mapped[datetime | None]
    """When to tell its approvers that it waits, or to remind them."""
    notices: Mapped[int] = counter()

    result: Mapped[Any] = mapped_column(Json, nullable=True)
    model_text: Mapped[str] = mapped_column(default="")
    warning: Mapped[str | None]
    shown: Mapped[list[dict[str, Any]] | None]
    """The blocks that its result shows."""
    late: Mapped[dict[str, Any] | None]
    """The `status` and `result` that came after the call had been given up on."""
    resolution: Mapped[dict[str, Any] | None]
    """The record of an `unknown` call: `happened`, `note`, `user_name`, and `user_id`, which is
    None where the tool's `verify` made it."""
    verification: Mapped[dict[str, Any] | None]
    """How many `tries` its tool's `verify` has had, and the last `answer`. None without one."""
    verify_at: Mapped[datetime | None]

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
        return self.chat_id or self.direct_id or ""

    @property
    def asker(self) -> str:
        return f"{self.via}, for {self.user_name}" if self.via else self.user_name

    @property
    def requester_ids(self) -> set[str]:
        return {each for each in (self.user_id, self.triggered_by) if each}

    @property
    def state(self) -> CallState:
        if self.status == "queued" and self.held:
            return CallState.HELD
        on_client = self.status == "running" and self.on_client
        return CallState.ON_CLIENT if on_client else CallState(self.status)

    @property
    def span_facts(self) -> dict[str, Any]:
        return {
            "gen_ai.tool.name": self.tool,
            "gen_ai.tool.call.id": self.id,
            "gen_ai.conversation.id": self.chat_id,
        }

    @property
    def line(self) -> str:
        """A step's serial calls that share this run in the order asked."""
        return self.serial_key or self.tool

    @property
    def is_settled(self) -> bool:
        return self.status in OUTCOMES

    @property
    def approvers(self) -> list[str]:
        """The roles that must approve, each through someone other than a requester."""
        return _roles_in(self.demands)

    @property
    def approvals(self) -> list[Decision]:
        """Those that hold for the present question."""
        now = self.arguments_revision
        return [each for each in self.decisions if each.approved and each.arguments_revision == now]

    @property
    def awaited(self) -> list[str]:
        """Whose turn it is to approve the present arguments: `REQUESTER`, or else roles."""
        return [] if self.needs else self.lacking(self.demands, self.two_people)

    @property
    def awaits_role(self) -> bool:
        return any(role != REQUESTER for role in self.awaited)

    @property
    def is_withdrawn(self) -> bool:
        """Whether a requester took it back while it waited for others."""
        refusals = (each for each in self.decisions if not each.approved)
        return self.awaits_role and any(each.role == REQUESTER for each in refusals)

    def lacking(self, demands: list[dict[str, Any]], two_people: bool) -> list[str]:
        """Who would have to approve next, if it made these demands. Empty once all have."""
        roles = _roles_in(demands)
        # Any other question, such as a mark's, is served by whoever is asked anyway. So is the
        # tool's own where an approver's edit has left no role to ask.
        personal = ("consent", "admin_rule") if roles else ("admin_rule",)
        asks_requester = any(not each["approver"] and each["rule"] in personal for each in demands)
        if asks_requester and all(each.user_id != self.user_id for each in self.approvals):
            return [REQUESTER]
        if not roles:
            return [REQUESTER] if demands and not self.approvals else []
        given = [each for each in self.approvals if each.role in roles]
        missing = [role for role in roles if all(each.role != role for each in given)]
        if two_people and len(roles) > 1 and len({each.user_id for each in given}) == 1:
            # Whoever holds both counts for the one that the second person does not.
            return missing or roles
        return missing

    @property
    def outlived_its_chat(self) -> bool:
        return (self.direct_id or "").startswith(HEIR_PREFIX)

    @property
    def origins(self) -> dict[str, str]:
        return {name: source["origin"] for name, source in (self.sources or {}).items()}

    @property
    def shown_needs(self) -> dict[str, Any] | None:
        return self.needs and {key: self.needs[key] for key in self.needs if key != "state"}

    @property
    def reasons(self) -> list[str]:
        return [demand["reason"] for demand in self.demands]

    @property
    def told(self) -> str:
        """Its result as a model gets it, with what people did to it."""
        notes = []
        if self.edited:
            arguments = json.dumps(self.shown_arguments, ensure_ascii=False)
            notes.append(f"[A person changed the arguments. This result is for: {arguments}]")
        if self.resolution:
            found = "took effect" if self.resolution["happened"] else "did not take effect"
            who = "A person" if self.resolution["user_id"] else "The tool"
            notes.append(f"[{who} has checked: the call {found}. {self.resolution['note']}]")
        return "\n\n".join([self.model_text, *notes])

    def file_links(self, link: Callable[[str], str]) -> tuple[dict[str, str], ...]:
        """Empty unless the call was read with its files."""
        path = f"/api/calls/{self.id}/files"
        return tuple(
            {
                "name": file.name,
                "media_type": file.media_type,
                "url": link(f"{path}/{file.position}"),
            }
            for file in vars(self).get("files", ())
        )

    def info(self) -> CallInfo:
        """A copy for a host or a plugin."""
        return CallInfo(
            id=self.id,
            chat_id=known_as(self.caller_id),
            owner=self.owner,
            user_id=self.user_id,
            tool=self.tool,
            arguments=deepcopy(self.shown_arguments),
            revision=self.arguments_revision,
            summary=self.summary,
            status=self.status,
            approvers=tuple(filter(None, self.awaited)) if self.status == "pending" else (),
            preview=tuple(deepcopy(self.preview or ())),
            sources=self.origins,
            needs=deepcopy(self.shown_needs),
        )


class SerialKey(Base):
    """A key that a job holds. It outlasts its call's timeout, until the tool's thread has ended."""

    __tablename__ = "envoy_serial_key"

    key: Mapped[str] = mapped_column(primary_key=True)
    lease_token: Mapped[str]
    lease_until: Mapped[datetime]


def _roles_in(demands: list[dict[str, Any]]) -> list[str]:
    return sorted({demand["approver"] for demand in demands if demand["approver"]})


def find_call(session: Session, call_id: str) -> Call | None:
    """With its decisions in one query, where `session.get` would make two."""
    return session.get(Call, call_id, options=[joinedload(Call.decisions)])

"""Chats and their messages. `chats/` changes them, always under the chat's lock."""

from datetime import datetime
from typing import Any, ClassVar

from sqlalchemy import ColumnElement, ForeignKey, Index, and_
from sqlalchemy.orm import Mapped, mapped_column, relationship

from envoy_flask.db.states import ChatState, StepState, check_move
from envoy_flask.db.tables.attachment import Attachment
from envoy_flask.db.tables.base import Base, Leased, Serial, counter, flag, new_id, utc_now, where
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.caller import TextOrParameter
from envoy_flask.person import Person
from envoy_flask.tools.gate_values import CallerKind


class Chat(Base):
    __tablename__ = "envoy_chat"
    __table_args__ = (
        Index(None, "user_id", "owner", "active_at", "id"),
        Index(None, "owner", "active_at"),
        Index(None, "state", "user_id"),
        Index(None, "owner", "automation", "created_at", **where("automation IS NOT NULL")),
    )

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    owner: Mapped[str]
    user_id: Mapped[str | None]
    visitor_id: Mapped[str | None] = mapped_column(index=True)
    user_name: Mapped[str]
    origin: Mapped[str]
    """`page`, `panel`, `api`, `python` or `automation`."""
    automation: Mapped[str | None]
    """The key of the automation, if this chat is one of its runs."""
    trigger: Mapped[str | None]
    """What started that run: `schedule`, `api`, `python` or `page`."""
    triggered_by: Mapped[str | None]
    """The id of the user who did, if any."""
    token_id: ClassVar[None] = None
    is_run_only = False
    """Not stored. `chats/sharing.py` sets it for a reader who may see the run and nothing later."""

    title: Mapped[str] = mapped_column(default="")
    titled_by: Mapped[str | None]
    """In a copy that has not been renamed: the id of the person who wrote the title."""
    model: Mapped[str]
    toolset: Mapped[str | None]
    assistant: Mapped[str | None]
    prompt_version_ids: Mapped[list[int]] = mapped_column(default=list)
    instructions: Mapped[str] = mapped_column(default="")
    instructed_by: Mapped[str | None]
    """In a copy: the id of the person who wrote the instructions, which vouch for nothing."""
    read_only: Mapped[bool] = mapped_column(default=False)
    plugin_state: Mapped[dict[str, Any]] = mapped_column(default=dict)

    mark: Mapped[str | None]
    """Set once the model has read untrusted text: a label for it, such as "an attachment"."""
    steered_plugins: Mapped[list[str] | None]
    """Plugins whose state may hold untrusted text. Like the mark, this is never undone."""
    search_is_off: Mapped[bool] = flag()
    """Whether the provider's web search has been turned off. That is permanent."""

    model_limits: Mapped[dict[str, Any] | None] = mapped_column("learnt")
    """The limits found by trial, in `tokens` and `bytes`. `of` names the model."""
    last_deleted_turn: Mapped[int] = counter()
    """The highest number that a deleted turn had. None is given twice."""
    trace: Mapped[str | None]
    """The W3C `traceparent` of its latest turn, where tracing is on."""

    state: Mapped[str] = mapped_column(default="idle")
    stopping: Mapped[bool] = mapped_column(default=False)
    """With `state`, this stores a `ChatState`."""
    meanwhile: Mapped[str | None]
    """Of its detached calls: one `asks` its requester, one has `ended` since their last message,
    or else one is `open`."""

    revision: Mapped[int] = mapped_column(default=0)
    """Counts changes. Each stamps the messages and calls that it touched."""
    cleared_revision: Mapped[int] = mapped_column(default=0)
    """The last change that removed messages. A page from before it has to start afresh."""
    changed_at: Mapped[datetime] = mapped_column(default=utc_now, index=True)
    """When `revision` last rose, by the database's clock."""
    created_at: Mapped[datetime] = mapped_column(default=utc_now)
    active_at: Mapped[datetime] = mapped_column(default=utc_now)
    """When it last began or stopped responding."""

    @classmethod
    def of(cls, person: Person) -> ColumnElement[bool]:
        """The condition that picks a person's own chats."""
        holder = cls.visitor_id if person.is_visitor else cls.user_id
        return and_(holder == person.id, cls.owner == person.owner)

    def belongs_to(self, person: Person) -> bool:
        holder = self.visitor_id if person.is_visitor else self.user_id
        return holder == person.id and self.owner == person.owner

    def is_used_since(self, moment: datetime) -> bool:
        return self.state == "responding" or self.active_at >= moment

    @property
    def shown_messages(self) -> ColumnElement[bool]:
        its = Message.chat_id == self.id
        return its & (Message.turn == 1) if self.is_run_only else its

    @staticmethod
    def calls_of(owner: TextOrParameter, family: TextOrParameter) -> ColumnElement[bool]:
        return Call.chat_id == family

    @property
    def its_calls(self) -> ColumnElement[bool]:
        return self.calls_of(self.owner, self.id)

    @property
    def call_columns(self) -> dict[str, Any]:
        person = {"owner": self.owner, "user_id": self.user_id, "user_name": self.user_name}
        return {"chat_id": self.id, **person}

    @property
    def kind(self) -> CallerKind:
        return "automation" if self.automation else "chat"

    @property
    def via(self) -> str | None:
        return self.automation and f"The automation {self.automation}"

    @property
    def keeps_state(self) -> bool:
        return True

    @property
    def is_attended(self) -> bool:
        return self.automation is None and self.user_id is not None

    def move(self, to: ChatState) -> None:
        """While it is stopping, `state` still says whether it waits."""
        if to != self.state:
            check_move(self.state, to)
        if to is ChatState.STOPPING:
            self.stopping = True
        else:
            if (self.state == "responding") != (to is ChatState.RESPONDING):
                self.active_at = self.changed_at
            self.state, self.stopping = to.value, self.stopping and to is not ChatState.IDLE


class Message(Leased, Base):
    """What a person wrote, or one step of the reply to it."""

    __tablename__ = "envoy_message"
    __table_args__ = (
        Index(None, "chat_id", "id"),
        Index(None, "chat_id", "revision"),
        # An id is never used again, so a stale job or page cannot name a newer message.
        {"sqlite_autoincrement": True},
    )

    id: Mapped[Serial]
    chat_id: Mapped[str] = mapped_column(ForeignKey("envoy_chat.id"))
    turn: Mapped[int]
    step: Mapped[int] = mapped_column(default=0)
    """Counts towards the step limit, from 1. A person's message has 0."""
    role: Mapped[str]
    status: Mapped[str] = mapped_column(default="done", index=True)
    """A `StepState`."""
    lane: Mapped[str | None]
    """Steps in one lane, such as an automation's, have a limit on how many run at once."""
    attempt: Mapped[int] = mapped_column(default=0)
    """Rises whenever the text starts over, so that a draft of an earlier attempt is ignored."""
    revision: Mapped[int] = mapped_column(default=0)

    text: Mapped[str] = mapped_column(default="")
    reasoning: Mapped[str] = mapped_column(default="")
    context: Mapped[str] = mapped_column(default="")
    """What the host's page said the person was looking at, or an automation's input."""
    context_kind: Mapped[str | None]
    """Where outsiders wrote the context: `untrusted` for a page's, or `input`."""
    done_before: Mapped[list[str] | None]
    """The writes that ran in discarded answers to this message. They are not undone."""
    is_copy: Mapped[bool] = flag()
    """It came from a chat that somebody shared."""
    copied_from: Mapped[str | None]
    """The id of the person in whose chat it was first written, so that they can be forgotten."""
    vouched_links: Mapped[list[str] | None]
    """In a marked chat: the addresses of those links that need not show in full."""
    provider_calls: Mapped[list[dict[str, Any]]] = mapped_column(default=list)
    """The `name` and `arguments` of each call that the provider ran itself."""
    sources: Mapped[list[dict[str, Any]] | None]
    """The `url` and `title` of each page that a web search brought."""
    rating: Mapped[str | None]
    """On the last step of a rated reply: `up` or `down`, so that drawing it takes no query."""
    opaque: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)

    model: Mapped[str | None]
    stop_reason: Mapped[str | None]
    activity: Mapped[str | None]
    """Why a running step is held up, such as a retry."""
    notice: Mapped[str | None]
    """What the model was not sent, or what its server got wrong."""
    error: Mapped[str | None]
    error_kind: Mapped[str | None]
    """A provider's `FailureKind`, or `step_limit`, `limit`, `setup`, `crashed` or `internal`."""

    input_estimate: Mapped[int] = mapped_column(default=0)
    """The request's size in tokens, to charge should the provider never say."""
    input_tokens: Mapped[int | None]
    output_tokens: Mapped[int | None]
    cached_tokens: Mapped[int | None]
    usage_estimated: Mapped[bool] = mapped_column(default=False)
    cost: Mapped[float | None]
    """US dollars; None when the price is unknown."""

    created_at: Mapped[datetime] = mapped_column(default=utc_now)
    finished_at: Mapped[datetime | None]

    calls: Mapped[list[Call]] = relationship(order_by=Call.position, lazy="raise", viewonly=True)
    attachments: Mapped[list[Attachment]] = relationship(
        order_by=Attachment.position, lazy="raise", viewonly=True
    )

    def move(self, to: StepState) -> None:
        check_move(self.status, to)
        self.status = to.value

    @property
    def is_open(self) -> bool:
        return self.status in ("queued", "running")

    @property
    def usage(self) -> dict[str, int] | None:
        if self.input_tokens is None or self.output_tokens is None:
            return None
        return {"input": self.input_tokens, "output": self.output_tokens}


class Share(Base):
    """Lets a colleague, or a role, of the chat's owner read it."""

    __tablename__ = "envoy_share"

    chat_id: Mapped[str] = mapped_column(ForeignKey("envoy_chat.id"), primary_key=True)
    reader: Mapped[str] = mapped_column(primary_key=True, index=True)
    """`user:` and an id, or `role:` and a name."""

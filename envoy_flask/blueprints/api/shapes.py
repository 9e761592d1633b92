"""Chats, messages and calls as the API and the JSON export give them."""

from dataclasses import asdict
from typing import Any, Literal, TypeVar

from flask import request
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from envoy_flask.blueprints.current import rt
from envoy_flask.chats.transcript import messages_of
from envoy_flask.db.states import CallState
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.call_values import Followup
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.live.call_views import file_links
from envoy_flask.live.drafts import Draft

ShapeT = TypeVar("ShapeT", bound=BaseModel)


class CallJson(BaseModel):
    id: str
    name: str
    arguments: dict[str, Any] = Field(description="Validated, with secrets masked.")
    revision: int = Field(description="Of the arguments. Send it with a decision.")
    summary: str | None
    preview: list[dict[str, Any]] = Field(description="What it would do: blocks, each with a type.")
    sources: dict[str, Literal["person", "trusted", "untrusted", "model"]] = Field(
        description="In a marked chat: where each argument came from."
    )
    grant: str | None = Field(description="The id of the standing approval that it ran under.")
    status: Literal["pending", "queued", "running", "ok", "failed", "denied", "declined", "unknown"]
    result: Any
    cause: str | None = Field(description="Why it did not start, or could not if approved now.")
    files: list[dict[str, str]] = Field(description="The `name`, `media_type` and `url` of each.")
    show: list[dict[str, Any]] = Field(description="The blocks that its result shows.")
    needs: dict[str, Any] | None = Field(description="The credential or answer that it waits for.")
    reasons: list[str] = Field(description="Why it asks for consent.")
    approvers: list[str] = Field(description="The roles that it waits for.")
    unstaffed: list[str] = Field(description="Those of the roles that nobody is known to hold.")
    expires_at: str | None
    detached: bool = Field(description="Its chat has carried on without it.")
    awaits_client: bool = Field(description="The client is to run it now and post its result.")
    progress: str | None
    late: dict[str, Any] | None = Field(description="What came after it had been given up on.")
    resolution: dict[str, Any] | None = Field(description="The record of what happened.")
    verification: dict[str, Any] | None = Field(description="What the tool's `verify` last said.")
    undoes: str | None = Field(description="The id of the call that this one takes back.")
    can_undo: bool = Field(description="It has an undo to make, or is expected to once it has run.")
    undo: dict[str, str] | None = Field(description="The `id` and `status` of its latest undo.")


class UsageJson(BaseModel):
    input: int
    output: int


class MessageJson(BaseModel):
    id: int
    turn: int
    role: Literal["user", "assistant"]
    status: Literal["queued", "running", "done", "stopped", "failed"]
    text: str
    reasoning: str
    files: list[str]
    done_before: list[str] = Field(description="The writes that ran in its discarded answers.")
    model: str | None
    stop_reason: str | None
    notice: str | None
    sources: list[dict[str, str]] = Field(description="The `url` and `title` of searched pages.")
    error: str | None
    error_type: str | None
    usage: UsageJson | None
    usage_estimated: bool
    cost: float | None = Field(description="US dollars; null when the price is unknown.")
    created_at: str
    provider_calls: list[dict[str, Any]] = Field(description="Calls that the provider ran itself.")
    tool_calls: list[CallJson]


class ChatSummaryJson(BaseModel):
    id: str
    state: Literal["idle", "responding", "waiting"]
    title: str
    model: str
    toolset: str | None
    assistant: str | None
    read_only: bool
    mark: str | None = Field(description="The first outsiders' text that its model has read.")
    active_at: str


class ChatJson(ChatSummaryJson):
    instructions: str
    messages: list[MessageJson]


def from_row(shape: type[ShapeT], row: object, **given: Any) -> ShapeT:
    """Each field that is not given is the row's attribute of the same name."""
    same = {name: getattr(row, name) for name in shape.model_fields if name not in given}
    return shape(**same, **given)


def call_json(call: Call, *, for_client: bool = False) -> CallJson:
    """`for_client`: the reader is the one to run it, and then needs its secret arguments too."""
    pending = call.status == "pending"
    awaits_client = call.state == CallState.ON_CLIENT
    preview, followup = call.consent.preview, call.followup
    undo = followup.undo
    return CallJson(
        id=call.id,
        name=call.tool,
        arguments=call.arguments if awaits_client and for_client else call.shown_arguments,
        revision=call.arguments_revision,
        summary=call.summary,
        sources=call.trust.origins,
        preview=preview.blocks if preview else [],
        grant=next((each.grant_id for each in call.decisions if each.grant_id), None),
        status=call.status,
        result=call.output.result,
        cause=call.consent.refusal if pending else call.cause,
        files=list(file_links(call, lambda path: request.script_root + rt.url_prefix + path)),
        show=call.output.blocks or [],
        needs=call.dialogue.shown_needs,
        reasons=call.consent.reasons,
        approvers=[role for role in call.awaited if role],
        unstaffed=[role for role in call.consent.unstaffed if role in call.awaited],
        expires_at=call.deadline.isoformat() if pending and call.deadline else None,
        detached=followup.is_detached,
        awaits_client=awaits_client,
        progress=call.output.progress,
        undoes=call.undoes,
        can_undo=undo.is_open if undo else followup.can_undo and not call.is_settled,
        undo={"id": undo.attempt, "status": undo.status} if undo and undo.attempt else None,
        late=followup.late_result and asdict(followup.late_result),
        resolution=followup.resolution and asdict(followup.resolution),
        verification=_verification(followup) if call.status == "unknown" else None,
    )


def _verification(followup: Followup) -> dict[str, Any] | None:
    answer = {"answer": followup.answer} if followup.has_answer else {}
    return {"tries": followup.tries, **answer} if followup.can_verify else None


def chat_summary_json(chat: Chat) -> ChatSummaryJson:
    return from_row(ChatSummaryJson, chat, active_at=chat.active_at.isoformat())


def chat_json(
    session: Session, chat: Chat, draft: Draft | None = None, *, for_client: bool = False
) -> ChatJson:
    messages = session.scalars(messages_of(chat.id).where(chat.shown_messages))
    return ChatJson(
        **dict(chat_summary_json(chat)),
        instructions=chat.instructions,
        messages=[_message_json(message, draft, for_client) for message in messages],
    )


def _message_json(message: Message, draft: Draft | None, for_client: bool) -> MessageJson:
    return from_row(
        MessageJson,
        message,
        text="".join(draft.text) if draft and draft.continues(message) else message.text,
        files=[file.name for file in message.attachments],
        done_before=message.done_before or [],
        sources=message.sources or [],
        error_type=message.error_kind,
        created_at=message.created_at.isoformat(),
        tool_calls=[call_json(call, for_client=for_client) for call in message.calls],
    )

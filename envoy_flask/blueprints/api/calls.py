"""The JSON API for calls: making one, decisions, a client's results, and what waits."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal

from flask import Blueprint, Response
from pydantic import BaseModel, Field

from envoy_flask.blueprints.access import agents_too, repeatable
from envoy_flask.blueprints.api.bodies import typed
from envoy_flask.blueprints.api.shapes import CallJson, call_json
from envoy_flask.blueprints.chat.files import send_attachment
from envoy_flask.blueprints.current import agent, idempotency_key, person, rt, token
from envoy_flask.blueprints.viewing import require_access_still, wait_for
from envoy_flask.calls import (
    answering,
    approvals,
    deciding,
    direct,
    explaining,
    reconsidering,
    reporting,
    undoing,
)
from envoy_flask.calls.grants import Terms
from envoy_flask.chats import detaching
from envoy_flask.db.tables.attachment import Attachment
from envoy_flask.db.tables.call import Call
from envoy_flask.errors import BadInput, LimitReached, Missing, Unavailable
from envoy_flask.forms import Form

bp = Blueprint("api_calls", __name__, url_prefix="/api")


_LONGEST_WAIT = 60
_PAGE_CHARS = 1_000_000
_CURSOR_TIME = "%Y%m%dT%H%M%S.%f"


class CallBody(Form):
    toolset: str | None = None
    tool: str
    arguments: dict[str, Any] = Field(default_factory=dict)
    conversation: str | None = Field(default=None, description="Whose `ctx.state` it gets.")


class CallQuery(Form):
    wait: float = Field(default=0, ge=0, description="Seconds to wait for its outcome, up to 60.")


class DecisionBody(Form):
    decision: Literal["approve", "decline"]
    reason: str | None = None
    arguments: dict[str, Any] | None = None
    revision: int | None = None
    grant: Terms | None = None


class DecisionsBody(Form):
    decision: Literal["approve", "decline"]
    reason: str | None = None
    calls: dict[str, int]


class ResultBody(Form):
    result: Any = None
    error: str | None = None


class AnswerBody(Form):
    values: dict[str, Any] | None = Field(description="Null declines to answer.")


class ResolutionBody(Form):
    happened: bool
    note: str = ""


class CallsJson(BaseModel):
    calls: list[CallJson]


class RequesterJson(BaseModel):
    id: str | None
    name: str
    has_access: bool = Field(description="Without it, the call would be denied if approved.")


class WaitingCallJson(CallJson):
    requester: RequesterJson
    input: str | None = Field(description="What its automation was started with.")


class ApprovalsJson(BaseModel):
    calls: list[WaitingCallJson]
    next: str | None = Field(description="Pass it as `after` for the next page. Null on the last.")


class ApprovalsQuery(Form):
    after: str = Field(default="", description="The `next` of the page before.")
    limit: int = Field(default=100, ge=1, le=500, description="Large calls make a page shorter.")

    def place(self) -> tuple[datetime, int, str] | None:
        if not self.after:
            return None
        try:
            at, position, call_id = self.after.split("_")
            when = datetime.strptime(at, _CURSOR_TIME).replace(tzinfo=UTC)
            return when, int(position[:9]), call_id
        except ValueError:
            raise BadInput("`after` must be the `next` of a page.", field="after") from None


@bp.post("/calls")
@repeatable
@agents_too
@typed(201)
def create(body: CallBody) -> CallJson:
    """Make a call with no chat. Sent again with its Idempotency-Key, it is the same call."""
    among = (limited.toolsets or ()) if (limited := agent()) else None
    toolset = body.toolset or rt.catalog.toolset_with(person(), body.tool, among)
    conversation = direct.Conversation.named(body.conversation)
    with direct.caller_for(rt.calls, person(), toolset, agent(), conversation) as caller:
        made = direct.make(
            rt.calls,
            caller,
            body.tool,
            body.arguments,
            key=idempotency_key(),
            token=token(),
            conversation=conversation,
        )
    return call_json(direct.read(rt.calls, made.call_id))


@bp.get("/calls/<call_id>")
@agents_too
@typed()
def show(call_id: str, query: CallQuery) -> CallJson:
    """Get a call. Only its requester gets its result."""
    call = _visible(call_id)
    if query.wait and not call.is_settled:
        rt.db.session.rollback()
        with (
            suppress(Unavailable, LimitReached),
            rt.hub.stream_slot(person().id, rt.settings.max_streams_per_user),
        ):
            for _ in wait_for(call.id, min(query.wait, _LONGEST_WAIT), call.chat_id):
                pass
        require_access_still()
        call = _visible(call_id)
    if approvals.is_requester(person(), call):
        return call_json(call)
    if call.shows_live_data and approvals.roles_to_approve(rt.calls, person(), call):
        call = reconsidering.refreshed(rt.calls, call)
    hidden: dict[str, Any] = {
        "result": None,
        "files": [],
        "show": [],
        "late": None,
        "progress": None,
        "needs": None,
    }
    return call_json(call).model_copy(update=hidden)


@bp.get("/calls/<call_id>/files/<int:position>")
@agents_too
@typed(media_type="application/octet-stream")
def file(call_id: str, position: int) -> Response:
    """Download a file of a call's result."""
    call = _visible(call_id)
    if not approvals.is_requester(person(), call) or position >= len(call.files):
        raise Missing("There is no such file.")
    return send_attachment(Attachment.id == call.files[position].id)


def _visible(call_id: str) -> Call:
    call = direct.read(rt.calls, call_id, agent())
    if not approvals.may_see(rt.calls, person(), call):
        raise Missing(approvals.NO_SUCH_CALL)
    return call


@bp.post("/calls/<call_id>/decision")
@typed()
def decide(call_id: str, body: DecisionBody) -> CallJson:
    """Approve a waiting call, with other arguments if given, or decline it."""
    approve, reason = body.decision == "approve", body.reason or ""
    call = deciding.decide(
        rt.calls, person(), call_id, approve, reason, body.arguments, body.revision, body.grant
    )
    return call_json(call)


@bp.post("/decisions")
@typed()
def decide_all(body: DecisionsBody) -> CallsJson:
    """Decide on several calls of any chats, given as ids with their revisions: all or none."""
    approve, reason = body.decision == "approve", body.reason or ""
    calls = deciding.decide_all(rt.calls, person(), body.calls, approve, reason)
    return CallsJson(calls=[call_json(call) for call in calls])


@bp.post("/calls/<call_id>/detach")
@typed()
def detach(call_id: str) -> CallJson:
    """Let a chat carry on while this call of it waits for somebody else."""
    return call_json(detaching.detach(rt.chats, person(), call_id))


@bp.post("/calls/<call_id>/result")
@typed()
def report(call_id: str, body: ResultBody) -> CallJson:
    """Give the result, or the error, of a call that the client runs."""
    gave_result = body.result is not None if body.error else "result" in body.model_fields_set
    if gave_result == bool(body.error) or body.error == "":
        raise BadInput("Give either result, or an error that is not empty.")
    value = {"error": body.error} if body.error else body.result
    return call_json(reporting.report_result(rt.calls, person(), call_id, value))


@bp.post("/calls/<call_id>/answer")
@typed()
def answer(call_id: str, body: AnswerBody) -> CallJson:
    """Answer the question in a call's `needs`."""
    return call_json(answering.answer(rt.calls, person(), call_id, body.values))


@bp.post("/calls/<call_id>/resolution")
@typed()
def resolve(call_id: str, body: ResolutionBody) -> CallJson:
    """Record whether a call whose outcome is unknown took effect."""
    return call_json(reporting.resolve(rt.calls, person(), call_id, body.happened, body.note))


@bp.post("/calls/<call_id>/undo")
@typed(201)
def undo(call_id: str) -> CallJson:
    """Make the call that takes this one back, as its requester or as an admin."""
    return call_json(undoing.undo(rt.calls, person(), call_id))


@bp.get("/approvals")
@typed()
def waiting(query: ApprovalsQuery) -> ApprovalsJson:
    """List the calls that wait for this user's decision."""
    calls, has_more = approvals.waiting_for(
        rt.calls, person(), query.limit, query.place(), _PAGE_CHARS
    )
    last = calls[-1] if has_more else None
    gone, inputs = explaining.without_access(rt.calls, calls), explaining.inputs(rt.calls, calls)
    return ApprovalsJson(
        next=f"{last.created_at:{_CURSOR_TIME}}_{last.position}_{last.id}" if last else None,
        calls=[
            WaitingCallJson(
                **dict(call_json(call)),
                input=inputs.get(call.id),
                requester=RequesterJson(
                    id=call.user_id, name=call.user_name, has_access=call.id not in gone
                ),
            )
            for call in calls
        ],
    )

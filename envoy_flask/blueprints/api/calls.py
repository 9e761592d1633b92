"""The JSON API for calls: decisions, a client's results, and what waits for approval."""

from typing import Any, Literal

from flask import Blueprint
from pydantic import BaseModel, Field

from envoy_flask.blueprints.api.bodies import Body, typed
from envoy_flask.blueprints.api.shapes import CallJson, call_json
from envoy_flask.blueprints.current import person, rt
from envoy_flask.calls import approvals, deciding, reporting
from envoy_flask.calls.grants import Terms
from envoy_flask.errors import BadInput

bp = Blueprint("api_calls", __name__, url_prefix="/api")


class DecisionBody(Body):
    decision: Literal["approve", "decline"]
    reason: str | None = None
    arguments: dict[str, Any] | None = None
    revision: int | None = None
    grant: Terms | None = None


class DecisionsBody(Body):
    decision: Literal["approve", "decline"]
    reason: str | None = None
    calls: dict[str, int]


class ResultBody(Body):
    result: Any = None
    error: str | None = None


class ResolutionBody(Body):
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


class ApprovalsJson(BaseModel):
    calls: list[WaitingCallJson]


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


@bp.post("/calls/<call_id>/result")
@typed()
def report(call_id: str, body: ResultBody) -> CallJson:
    """Give the result, or the error, of a call that the client runs."""
    gave_result = body.result is not None if body.error else "result" in body.model_fields_set
    if gave_result == bool(body.error) or body.error == "":
        raise BadInput("Give either result, or an error that is not empty.")
    value = {"error": body.error} if body.error else body.result
    return call_json(reporting.report_result(rt.calls, person(), call_id, value))


@bp.post("/calls/<call_id>/resolution")
@typed()
def resolve(call_id: str, body: ResolutionBody) -> CallJson:
    """Record whether a call whose outcome is unknown took effect."""
    return call_json(reporting.resolve(rt.calls, person(), call_id, body.happened, body.note))


@bp.get("/approvals")
@typed()
def waiting() -> ApprovalsJson:
    """List the calls that wait for this user's decision."""
    calls = approvals.waiting_for(rt.calls, person())
    gone = approvals.without_access(rt.calls, calls)
    return ApprovalsJson(
        calls=[
            WaitingCallJson(
                **dict(call_json(call)),
                requester=RequesterJson(
                    id=call.user_id, name=call.user_name, has_access=call.id not in gone
                ),
            )
            for call in calls
        ]
    )

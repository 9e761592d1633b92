"""The JSON API for calls: decisions, a client's results, and what waits for approval."""

from typing import Any, Literal

from flask import Blueprint

from envoy_flask.blueprints.bodies import Body, json_body
from envoy_flask.blueprints.current import person, rt
from envoy_flask.errors import BadInput
from envoy_flask.models.call import Call
from envoy_flask.turns import approvals, deciding, reporting

bp = Blueprint("api_calls", __name__, url_prefix="/api")


class DecisionBody(Body):
    decision: Literal["approve", "decline"]
    reason: str | None = None
    arguments: dict[str, Any] | None = None
    revision: int | None = None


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


@bp.post("/calls/<call_id>/decision")
def decide(call_id: str) -> dict[str, Any]:
    """Approve a waiting call, with other arguments if given, or decline it."""
    body = json_body(DecisionBody)
    approve, reason = body.decision == "approve", body.reason or ""
    call = deciding.decide(rt, person(), call_id, approve, reason, body.arguments, body.revision)
    return call_json(call)


@bp.post("/decisions")
def decide_all() -> dict[str, Any]:
    """Decide on several calls of one step, given as ids with their revisions: all or none."""
    body = json_body(DecisionsBody)
    approve, reason = body.decision == "approve", body.reason or ""
    calls = deciding.decide_all(rt, person(), body.calls, approve, reason)
    return {"calls": [call_json(call) for call in calls]}


@bp.post("/calls/<call_id>/result")
def report(call_id: str) -> dict[str, Any]:
    """Give the result, or the error, of a call that the client runs."""
    body = json_body(ResultBody)
    gave_result = body.result is not None if body.error else "result" in body.model_fields_set
    if gave_result == bool(body.error) or body.error == "":
        raise BadInput("Give either result, or an error that is not empty.")
    value = {"error": body.error} if body.error else body.result
    return call_json(reporting.report_result(rt, person(), call_id, value))


@bp.post("/calls/<call_id>/resolution")
def resolve(call_id: str) -> dict[str, Any]:
    """Record whether a call whose outcome is unknown took effect."""
    body = json_body(ResolutionBody)
    return call_json(reporting.resolve(rt, person(), call_id, body.happened, body.note))


@bp.get("/approvals")
def waiting() -> dict[str, Any]:
    """List the calls that wait for this user's decision."""
    return {
        "calls": [
            call_json(call) | {"requester": {"id": call.user_id, "name": call.user_name}}
            for call in approvals.waiting_for(rt, person())
        ]
    }


def call_json(call: Call) -> dict[str, Any]:
    pending = call.status == "pending"
    for_client = call.on_client and call.status == "running"
    return {
        "id": call.id,
        "name": call.tool,
        # The client is the tool here, so it needs the secret arguments too.
        "arguments": call.arguments if for_client else call.shown_arguments,
        "revision": call.arguments_revision,
        "summary": call.summary,
        "status": call.status,
        "result": call.result,
        "reasons": [demand["reason"] for demand in call.demands],
        "approvers": [role for role in call.awaited if role] if pending else [],
        "unstaffed": call.unstaffed if pending else [],
        "expires_at": call.deadline.isoformat() if pending and call.deadline else None,
        "awaits_client": for_client,
        "progress": call.progress,
        "late": call.late,
        "resolution": call.resolution,
    }

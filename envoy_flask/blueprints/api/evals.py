"""Replays of cases as JSON."""

from flask import Blueprint
from pydantic import BaseModel, Field

from envoy_flask import evals
from envoy_flask.blueprints.access import admins
from envoy_flask.blueprints.api.bodies import typed
from envoy_flask.blueprints.current import person, rt
from envoy_flask.forms import Form

bp = Blueprint("api_evals", __name__, url_prefix="/api/evals")


class NewEval(Form):
    assistant: str
    repeats: int = Field(evals.DEFAULT_REPEATS, ge=1, le=evals.MAX_REPEATS)
    draft: evals.Draft | None = None


class StartedEval(BaseModel):
    id: str


class EvalEstimate(BaseModel):
    cases: list[str]
    attempts: int
    tokens: int
    cost: float | None = Field(description="US dollars, or null if a price is unknown.")


@bp.post("")
@admins
@typed(202)
def start(body: NewEval) -> StartedEval:
    """Replay an assistant's cases on the saved version, and on the draft if there is one."""
    return StartedEval(id=evals.start(rt.chats, person(), body.assistant, body.draft, body.repeats))


@bp.post("/estimate")
@admins
@typed()
def estimate(body: NewEval) -> EvalEstimate:
    """About what that replay would cost. Nothing is sent to a model."""
    plan = evals.plan(rt.chats, person(), body.assistant, body.draft, body.repeats)
    return EvalEstimate(
        cases=list(plan.cases), attempts=len(plan.attempts), tokens=plan.tokens, cost=plan.cost
    )


@bp.get("/<eval_id>")
@admins
@typed()
def show(eval_id: str) -> evals.Report:
    """A replay's progress, and what has come of each case so far."""
    return evals.read(rt.chats, person(), eval_id)


@bp.post("/<eval_id>/stop")
@admins
@typed()
def stop(eval_id: str) -> evals.Report:
    """Stop a replay. The attempts that have ended are kept."""
    evals.stop(rt.chats, person(), eval_id)
    return evals.read(rt.chats, person(), eval_id)

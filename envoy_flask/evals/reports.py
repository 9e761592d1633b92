"""What came of a replay: each attempt, each case on each side, and the whole."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from pydantic import BaseModel, Field

from envoy_flask.evals.planning import Plan

Outcome = Literal["passed", "failed", "error", "stopped", "running"]
Change = Literal["newly_fails", "newly_passes"]
# One failure is a finding whatever became of the other attempts. A pass needs them all.
_PRECEDENCE: tuple[Outcome, ...] = ("failed", "running", "error", "stopped", "passed")
_CHANGES: dict[tuple[Outcome, Outcome], Change] = {
    ("passed", "failed"): "newly_fails",
    ("failed", "passed"): "newly_passes",
}


class ShownCall(BaseModel):
    tool: str
    arguments: dict[str, Any]


class Played(BaseModel):
    """One attempt."""

    outcome: Outcome
    reasons: list[str] = Field([], description="Why it failed.")
    error: str | None = Field(None, description="Why it could not be judged.")
    error_kind: str | None = Field(None, description="`limit` for a cap, or as on a message.")
    calls: list[ShownCall] = []
    replies: list[str] = []
    tokens: int = 0
    cost: float | None = Field(0.0, description="US dollars, or null if the price is unknown.")


class Side(BaseModel):
    """One case on one version."""

    outcome: Outcome
    passed: int
    failed: int
    cost: float | None
    attempts: list[Played]


class CaseReport(BaseModel):
    key: str
    assistant: str
    outcome: Outcome = Field(description="The draft's, if there is one.")
    change: Change | None
    saved: Side | None
    draft: Side | None


class Report(BaseModel):
    id: str
    status: Literal["running", "done"]
    stopped: bool
    repeats: int
    attempts: int
    finished: int = Field(description="How many of the attempts have ended.")
    passed: int = Field(description="Cases, on the draft if there is one.")
    failed: int
    errors: int = Field(description="Cases that a provider's failure or a cap left unjudged.")
    newly_fails: list[str]
    newly_passes: list[str]
    estimated_cost: float | None
    cost: float | None
    costs: dict[str, float | None] = Field(description="Of `saved`, and of `draft`.")
    tokens: int
    cases: list[CaseReport]


def report(replay_id: str, plan: Plan, attempts: Sequence[Played]) -> Report:
    """`attempts` are in the order of `plan.attempts`."""
    played: dict[tuple[str, str], list[Played]] = defaultdict(list)
    for place, attempt in zip(plan.attempts, attempts, strict=True):
        played[place].append(attempt)
    cases = []
    for key, case in plan.cases.items():
        sides = {name: _side(played[key, name]) for name in plan.versions}
        saved, draft = sides.get("saved"), sides.get("draft")
        cases.append(
            CaseReport(
                key=key,
                assistant=case.assistant,
                outcome=(draft or sides["saved"]).outcome,
                change=_CHANGES.get((saved.outcome, draft.outcome)) if saved and draft else None,
                saved=saved,
                draft=draft,
            )
        )
    of_cases = Counter(case.outcome for case in cases)
    of_attempts = Counter(attempt.outcome for attempt in attempts)
    return Report(
        id=replay_id,
        status="running" if of_attempts["running"] else "done",
        stopped=bool(of_attempts["stopped"]),
        repeats=plan.repeats,
        attempts=len(attempts),
        finished=len(attempts) - of_attempts["running"] - of_attempts["stopped"],
        passed=of_cases["passed"],
        failed=of_cases["failed"],
        errors=of_cases["error"],
        newly_fails=[case.key for case in cases if case.change == "newly_fails"],
        newly_passes=[case.key for case in cases if case.change == "newly_passes"],
        estimated_cost=plan.cost,
        cost=_cost(attempts),
        costs={s: _cost(a for key in plan.cases for a in played[key, s]) for s in plan.versions},
        tokens=sum(attempt.tokens for attempt in attempts),
        cases=cases,
    )


def _side(attempts: list[Played]) -> Side:
    counts = Counter(attempt.outcome for attempt in attempts)
    return Side(
        outcome=next(outcome for outcome in _PRECEDENCE if counts[outcome]),
        passed=counts["passed"],
        failed=counts["failed"],
        cost=_cost(attempts),
        attempts=attempts,
    )


def _cost(attempts: Iterable[Played]) -> float | None:
    costs = [attempt.cost for attempt in attempts]
    return None if None in costs else sum(filter(None, costs), 0.0)

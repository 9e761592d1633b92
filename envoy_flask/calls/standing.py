"""Reading a call's standing under its caller's lock, and putting the call to the gate there."""

import time
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from envoy_flask.calls import credentials, grants
from envoy_flask.config import Settings
from envoy_flask.db.states import CallState
from envoy_flask.db.store import database_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.caller import Caller
from envoy_flask.db.transactions import Superseded, Transaction
from envoy_flask.tools import gate
from envoy_flask.tools.context import ToolContext
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.gate_values import AskFirst, Need, Request, Rule, Standing, Verdict
from envoy_flask.usage import budgets


@dataclass(frozen=True)
class Gathered:
    request: Request
    rule: Rule
    tool: Tool
    ctx: ToolContext
    matches: grants.MatchingGrants | None = None
    at: float = field(default_factory=time.monotonic)


def verdict_on(tx: Transaction, gathered: Gathered, call: Call | None = None) -> Verdict:
    """Raises `Superseded` if what was gathered is out of date, and has to be gathered again."""
    request, matches = gathered.request, gathered.matches
    # A refusal stands however old it is, since a refused call may have no valid arguments.
    if denial := gate.refusal(request, gathered.rule, Standing()):
        return denial
    if time.monotonic() - gathered.at > tx.settings.lease_seconds:
        # An outage or a pause came between, and the rules may say otherwise by now.
        raise Superseded
    standing = read(tx.session, tx.settings, tx.caller, request, call, tx.now)
    if len({demand.approver for demand in request.demands} | {gathered.rule.approver}) > 1:
        standing = replace(standing, two_people=tx.config.preferences.two_people)
    if matches:
        standing = replace(standing, grant_id=grants.lock_one(tx, matches))
    # A call that starts again with a person's answer has been counted.
    limit = tx.config.calls_per_hour.get(request.tool.name)
    if limit is not None and not (call and call.dialogue.answers):
        reached = budgets.limit_reached(tx.session, tx.caller, request.tool.name, limit)
        standing = replace(standing, limit_reached=reached)

    verdict = gate.decide(request, gathered.rule, standing)
    if isinstance(verdict, Need) and credentials.is_connected(tx, verdict.key):
        raise Superseded
    if isinstance(verdict, AskFirst) and gathered.tool.safeguards.preview and not request.preview:
        raise Superseded
    return verdict


def read(
    session: Session,
    settings: Settings,
    caller: Caller,
    request: Request,
    call: Call | None = None,
    now: datetime | None = None,
) -> Standing:
    """Read the facts that can make a call ask for approval."""
    unknown = select(Call.id).filter_by(state=CallState.UNKNOWN, tool=request.tool.name)
    is_uncertain = session.scalar(unknown.where(caller.its_calls).limit(1)) is not None
    if call is None:
        return Standing(is_uncertain=is_uncertain)
    # After a restore, a call that has been queued for long may have run since the backup was made.
    waited = (now or database_now(session)) - call.since
    is_delayed = call.status == "queued" and waited > timedelta(seconds=settings.max_queue_seconds)
    return Standing(
        call.consent, tuple(call.approvals), is_uncertain=is_uncertain, is_delayed=is_delayed
    )

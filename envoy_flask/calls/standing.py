"""Reading a call's standing under its caller's lock, and putting the call to the gate there."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cache

from sqlalchemy import Executable, bindparam, exists, select
from sqlalchemy.orm import Session

from envoy_flask.calls import credentials, grants
from envoy_flask.config import Settings
from envoy_flask.db.owner_config import OwnerConfig
from envoy_flask.db.states import CallState
from envoy_flask.db.store import database_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.caller import Caller, family_of
from envoy_flask.db.totals import Totals
from envoy_flask.db.transactions import Superseded, Transaction
from envoy_flask.tools import gate, matching
from envoy_flask.tools.context import ToolContext
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.default_rules import with_defaults
from envoy_flask.tools.facts import masked_state
from envoy_flask.tools.gate_values import AskFirst, Need, Request, Standing, Verdict
from envoy_flask.tools.masking import redact_json
from envoy_flask.tools.rules import Rule


@dataclass(frozen=True)
class Gathered:
    request: Request
    rules: Sequence[Rule]
    tool: Tool
    ctx: ToolContext
    secrets: Sequence[str] = ()
    matches: grants.MatchingGrants | None = None
    repeats: str | None = None
    """For a call that has no row yet: its `Origin.repeats`."""
    at: float = field(default_factory=time.monotonic)


def verdict_on(
    tx: Transaction, gathered: Gathered, call: Call | None = None, *, claims: bool = False
) -> Verdict:
    """Raises `Superseded` if what was gathered is out of date, and has to be gathered again.

    With `claims`, the totals and the policy that it rests on stay as they are until the commit.
    """
    request, matches = gathered.request, gathered.matches
    # A refusal stands however old it is, since a refused call may have no valid arguments.
    if denial := gate.refusal(request, gathered.rules, Standing()):
        return denial
    if time.monotonic() - gathered.at > tx.settings.lease_seconds:
        # An outage or a frozen process came between, and the rules may say otherwise by now.
        raise Superseded
    if claims:
        tx.share_policy()
    rules = with_defaults(tx.config.rules, gathered.tool.gate_defaults).get(request.tool.name, ())
    request = with_state(request, rules, tx.caller, gathered.secrets)
    grant_id = grants.lock_one(tx, matches) if matches else None
    standing = read(tx.session, tx.settings, tx.config, tx.caller, request, call, tx.now, claims)
    if call is None:
        standing = replace(standing, repeats=gathered.repeats)

    verdict = gate.decide(request, rules, replace(standing, grant_id=grant_id))
    if isinstance(verdict, Need) and credentials.is_connected(tx, verdict.key):
        raise Superseded
    if isinstance(verdict, AskFirst) and gathered.tool.safeguards.preview and not request.preview:
        raise Superseded
    return verdict


def with_state(
    request: Request, rules: Sequence[Rule], caller: Caller, secrets: Sequence[str]
) -> Request:
    """A tool that nobody writes such rules for keeps its state out of the ledger."""
    if request.facts is None and not any(rule.reads_state for rule in rules):
        return request
    state = caller.plugin_state.get(request.tool.plugin, {})
    return replace(request, state=redact_json(masked_state(state), secrets))


def read(
    session: Session,
    settings: Settings,
    config: OwnerConfig,
    caller: Caller,
    request: Request,
    call: Call | None = None,
    now: datetime | None = None,
    lock: bool = False,
) -> Standing:
    """All of it but the grant."""
    which = {"owner": caller.owner, "family": family_of(caller.id), "tool": request.tool.name}
    is_uncertain = bool(session.connection().scalar(_has_unknown(type(caller)), which))
    standing = Standing(two_people=config.preferences.two_people, is_uncertain=is_uncertain)
    if config.pause:
        standing = replace(standing, pause=config.pause.explained(to_visitor=request.is_visitor))
    if shares := matching.shares(request, config.rules.get(request.tool.name, ())):
        now = now or database_now(session)
        totals = Totals(session, caller.owner, now, config.preferences.timezone)
        standing = replace(standing, totals=totals.used(shares, lock=lock))
    if call is None:
        return standing
    # After a restore, a call that has been queued for long may have run since the backup was made.
    waited = (now or database_now(session)) - call.since
    is_delayed = call.status == "queued" and waited > timedelta(seconds=settings.max_queue_seconds)
    standing = replace(standing, consent=call.consent, approvals=tuple(call.approvals))
    return replace(standing, repeats=call.origin.repeats, is_delayed=is_delayed)


@cache
def _has_unknown(kind: type[Caller]) -> Executable:
    its = kind.calls_of(bindparam("owner"), bindparam("family"))
    unknown = (Call.state == CallState.UNKNOWN) & (Call.tool == bindparam("tool"))
    return select(exists().where(its, unknown))

"""Putting the calls that wait for approval to the gate again, once their rules have changed.

The claim would catch a new rule anyway. This lets its approvers see the call at once, and spares
people a decision on a call that can no longer run.
"""

import logging
from collections.abc import Collection
from dataclasses import replace

from sqlalchemy import ColumnElement, select

from envoy_flask.calls import standing
from envoy_flask.calls.applying import Cause, apply
from envoy_flask.calls.approvals import Subject
from envoy_flask.calls.gathering import Gatherer, Proposal
from envoy_flask.calls.services import CallServices
from envoy_flask.db.states import CallState
from envoy_flask.db.tables.call import Call
from envoy_flask.db.transactions import Transaction
from envoy_flask.jobs.sweep import passed
from envoy_flask.tools import gate
from envoy_flask.tools.gate_values import AskFirst, Demand, Deny, Run

log = logging.getLogger(__name__)

_ASKING = (CallState.CONFIRMATION, CallState.APPROVAL)
_DENIALS_BY_RULES = ("admin_rule", "hourly_limit")
_WARNINGS = ("delayed", "facts", "preview")
"""The gate gives these only once, and they stand until somebody has answered them."""
_STILL_WANTED = Demand(
    "The rule that held this call no longer does. Check that it is still wanted.",
    rule="rule_change",
)


def reconsider(services: CallServices, owner: str, tools: Collection[str]) -> None:
    _reconsider_all(services, Call.owner == owner, Call.tool.in_(tools))


def reconsider_approved(services: CallServices, owner: str | None) -> None:
    """After a pause, in which a change of rules may have left a call with all that it needs."""
    theirs = [] if owner is None else [Call.owner == owner]
    _reconsider_all(services, Call.decisions.any(), *theirs)


def _reconsider_all(services: CallServices, *among: ColumnElement[bool]) -> None:
    waiting = select(Call.id).where(Call.state.in_(_ASKING), *among)
    with services.store.peek() as session:
        call_ids = session.scalars(waiting.order_by(Call.created_at, Call.position)).all()
    for call_id in call_ids:
        try:
            with services.app_context():
                _reconsider(services, call_id)
        except Exception:
            log.exception("call=%s could not be decided again, so it waits as before", call_id)


def _reconsider(services: CallServices, call_id: str) -> None:
    with services.store.peek() as session:
        seen = session.get(Call, call_id)
        caller = services.caller(session, seen.caller_id) if seen else None
    if seen is None or caller is None or seen.state not in _ASKING:
        return
    gatherer = Gatherer.of(services, caller)
    tool = gatherer.tool_of(seen)
    if isinstance(tool, Deny):
        return
    proposal = Proposal(Subject.of(seen), seen.arguments or {}, seen.trust, seen)
    gathered = gatherer.gather(tool, gatherer.about(tool, seen.id, seen.token_id), proposal)
    services.db.session.rollback()
    with services.locked(seen.caller_id) as tx:
        call = tx.session.get(Call, call_id)
        if call is None or call.arguments_revision != seen.arguments_revision:
            return
        if call.state in _ASKING and not passed(call.deadline, tx.now):
            _decide_again(tx, call, gathered)


def _decide_again(tx: Transaction, call: Call, gathered: standing.Gathered) -> None:
    """Any other refusal may pass before the call is approved, and is left for the claim."""
    rules = tx.config.rules.get(call.tool, ())
    request = standing.with_state(gathered.request, rules, tx.caller, gathered.secrets)
    now = standing.read(tx.session, tx.settings, tx.config, tx.caller, request, call, tx.now)
    asked, cause = call.consent, Cause(request=request)
    verdict = gate.decide(
        request, rules, replace(now, pause=None, is_uncertain=asked.has("uncertain"))
    )
    match verdict:
        case Deny(rule=rule) if rule in _DENIALS_BY_RULES:
            apply(tx, call, verdict, cause)
        case Run() if call.approvals:
            # In a pause the claim would deny it, so it waits for `reconsider_approved`.
            if not (now.pause and gate.acts(request.tool, rules)):
                call.consent = verdict.consent
                apply(tx, call, Run(grounds=verdict.grounds), replace(cause, rule="rule_change"))
        case Run():
            consent = replace(verdict.consent, demands=(_STILL_WANTED,))
            _ask_if_changed(tx, call, AskFirst(consent, False, verdict.grounds), cause)
        case AskFirst():
            _ask_if_changed(tx, call, verdict, cause)


def _ask_if_changed(tx: Transaction, call: Call, ask: AskFirst, cause: Cause) -> None:
    asked = call.consent
    warnings = [each for each in asked.demands if each.rule in _WARNINGS]
    demands = tuple(dict.fromkeys([*ask.consent.demands, *warnings]))
    if not ask.voids and set(demands) == set(asked.demands):
        return
    consent = replace(
        ask.consent,
        demands=demands,
        stale_preview=ask.consent.stale_preview or asked.stale_preview,
        grantable=not warnings and ask.consent.grantable,
    )
    # Whoever has the card open saw the old facts, so their click must not count for the new.
    voids = ask.voids or gate.has_new_facts(consent, asked)
    apply(tx, call, AskFirst(consent, voids, ask.grounds), cause)

"""Putting the calls that wait for approval to the gate again, once their rules or data change.

The claim would catch either anyway. This lets approvers see the call as it is now, and spares
people a decision on a call that can no longer run.
"""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

from sqlalchemy import ColumnElement, select

from envoy_flask.calls import backlogs, standing
from envoy_flask.calls.applying import Cause, apply
from envoy_flask.calls.approvals import Subject, stored_call
from envoy_flask.calls.gathering import Gatherer, Proposal
from envoy_flask.calls.services import CallServices
from envoy_flask.db.states import CallState
from envoy_flask.db.store import OUTAGES
from envoy_flask.db.tables.call import Call
from envoy_flask.db.transactions import Transaction
from envoy_flask.jobs.job import Job
from envoy_flask.jobs.sweep import passed
from envoy_flask.tools import gate
from envoy_flask.tools.default_rules import with_defaults
from envoy_flask.tools.gate_values import (
    AskFirst,
    Demand,
    Deny,
    Grounds,
    Preview,
    Request,
    Run,
    Verdict,
)
from envoy_flask.tools.rules import Rule

log = logging.getLogger(__name__)

_Decide = Callable[[Transaction, Call, standing.Gathered], None]
_TRIES = 3
_ASKING = (CallState.CONFIRMATION, CallState.APPROVAL)
_DENIALS_BY_RULES = ("admin_rule", "hourly_limit")
_WARNINGS = ("delayed", "facts", "preview")
"""The gate gives these only once, and they stand until somebody has answered them."""
_STILL_WANTED = Demand(
    "The rule that held this call no longer does. Check that it is still wanted.",
    rule="rule_change",
)


def reconsider(services: CallServices, owner: str, tools: Collection[str]) -> None:
    _bring_rules_to(services, Call.owner == owner, Call.tool.in_(tools))


def reconsider_approved(services: CallServices, owner: str | None) -> None:
    """After a pause, in which a change of rules may have left a call with all that it needs."""
    theirs = [] if owner is None else [Call.owner == owner]
    _bring_rules_to(services, Call.decisions.any(), *theirs)


def _bring_rules_to(services: CallServices, *among: ColumnElement[bool]) -> None:
    follow = partial(_reconsider_each, services, _follow_rules)
    backlogs.work_through(services, _waiting(services, *among), follow)


def refreshed(services: CallServices, call: Call) -> Call:
    """For an approver who opens it: the call with its preview and its facts made again."""
    if not call.shows_live_data:
        return call
    _reconsider_all(services, _follow_data, Call.id == call.id)
    with services.store.read() as session:
        return stored_call(session, call.id)


def refresh_line(services: CallServices, serial_key: str) -> None:
    _reconsider_all(services, _follow_data, Call.serial_key == serial_key)


class Lines:
    """Refreshes the calls that wait with a serial key, once another with that key has settled.

    That runs plugins' code, so it has its own thread. Calls that settle meanwhile share one pass.
    """

    def __init__(self, services: CallServices) -> None:
        self._services = services
        self._due: dict[Job, bool] = {}

    def note(self, tx: Transaction) -> None:
        for call in tx.moved:
            if call.serial_key and call.is_settled:
                job = Job("refresh", call.serial_key, "", call.tool, call.user_id or "", call.owner)
                self._due[job] = True
                self._services.offer(job, self._run)

    def catch_up(self) -> None:
        """For those that found no free thread."""
        for job in list(self._due):
            self._run(job)

    def _run(self, job: Job) -> None:
        while self._due.pop(job, False):
            refresh_line(self._services, job.id)


def _reconsider_all(services: CallServices, decide: _Decide, *among: ColumnElement[bool]) -> None:
    _reconsider_each(services, decide, _waiting(services, *among))


def _waiting(services: CallServices, *among: ColumnElement[bool]) -> Sequence[str]:
    waiting = select(Call.id).where(Call.state.in_(_ASKING), *among)
    with services.store.peek() as session:
        return session.scalars(waiting.order_by(Call.created_at, Call.position)).all()


def _reconsider_each(services: CallServices, decide: _Decide, call_ids: Sequence[str]) -> None:
    for call_id in call_ids:
        try:
            for _ in range(_TRIES):
                with services.app_context():
                    if _reconsider(services, decide, call_id):
                        break
        except OUTAGES:
            log.warning("call=%s waits as before, since the database is away", call_id)
        except Exception:
            log.exception("call=%s could not be decided again, so it waits as before", call_id)


def _reconsider(services: CallServices, decide: _Decide, call_id: str) -> bool:
    """False if the call changed while its tool was being asked, so that it has to be again."""
    with services.store.peek() as session:
        seen = session.get(Call, call_id)
        caller = services.caller(session, seen.caller_id) if seen else None
    if seen is None or caller is None or seen.state not in _ASKING:
        return True
    if decide is _follow_data and not seen.shows_live_data:
        return True
    gatherer = Gatherer.of(services, caller)
    tool = gatherer.tool_of(seen)
    if isinstance(tool, Deny):
        return True
    request = gatherer.about(tool, seen.id, seen.token_id)
    if decide is _follow_data and gatherer.refusal(request):
        # The tool is not asked for someone who may not use it. `explaining.py` warns of that.
        return True
    proposal = Proposal(Subject.of(seen), seen.arguments or {}, seen.trust, seen)
    gathered = gatherer.gather(tool, request, proposal)
    services.db.session.rollback()
    with services.locked(seen.caller_id) as tx:
        call = tx.session.get(Call, call_id)
        if call is None or call.state not in _ASKING or passed(call.deadline, tx.now):
            return True
        if (call.arguments_revision, call.consent) != (seen.arguments_revision, seen.consent):
            return False
        decide(tx, call, gathered)
    return True


def _verdict(tx: Transaction, call: Call, gathered: standing.Gathered) -> tuple[Request, Verdict]:
    """As if there were no pause, and as if people had been shown the new preview."""
    rules = _rules_on(tx, gathered)
    request = standing.with_state(gathered.request, rules, tx.caller, gathered.secrets)
    now = standing.read(tx.session, tx.settings, tx.config, tx.caller, request, call, tx.now)
    asked = call.consent
    now = replace(now, pause=None, is_uncertain=asked.has("uncertain"))
    if _has_new_effect(call, request.preview):
        now = replace(now, consent=replace(asked, preview=request.preview), approvals=())
    return request, gate.decide(request, rules, now)


def _rules_on(tx: Transaction, gathered: standing.Gathered) -> Sequence[Rule]:
    return with_defaults(tx.config.rules, gathered.tool.gate_defaults).get(gathered.tool.name, ())


def _has_new_effect(call: Call, preview: Preview | None) -> bool:
    shown = call.consent.preview
    return bool(preview and shown and preview.digest != shown.digest)


def _follow_data(tx: Transaction, call: Call, gathered: standing.Gathered) -> None:
    """This never runs or settles a call: the data may change back before anyone decides."""
    request, verdict = _verdict(tx, call, gathered)
    before = call.consent, call.grounds
    if isinstance(verdict, Deny):
        call.consent = replace(call.consent, refusal=verdict.reason)
    elif isinstance(verdict, AskFirst | Run):
        grounds = verdict.grounds or Grounds()
        if _has_new_effect(call, request.preview) or grounds.facts != call.grounds.facts:
            is_asking = isinstance(verdict, AskFirst)
            demands = verdict.consent.demands if is_asking else call.consent.demands
            # A click on a card that is still open must not answer a question that it did not show.
            voids = not call.approvals and not set(demands) <= set(call.consent.demands)
            voids = voids or (isinstance(verdict, AskFirst) and verdict.voids)
            ask = AskFirst(replace(verdict.consent, demands=demands), voids, grounds)
            _ask_if_changed(tx, call, ask, Cause(request=request))
        call.consent = replace(call.consent, preview=verdict.consent.preview, refusal=None)
        call.grounds = replace(call.grounds, facts=grounds.facts, totals=grounds.totals)
    if (call.consent, call.grounds) != before:
        tx.touch(call)


def _follow_rules(tx: Transaction, call: Call, gathered: standing.Gathered) -> None:
    """Any other refusal may pass before the call is approved, and is left for the claim."""
    request, verdict = _verdict(tx, call, gathered)
    cause = Cause(request=request)
    match verdict:
        case Deny(rule=rule) if rule in _DENIALS_BY_RULES:
            apply(tx, call, verdict, cause)
        case Run() if call.approvals and not _has_new_effect(call, request.preview):
            # In a pause the claim would deny it, so it waits for `reconsider_approved`.
            if not (tx.config.pause and gate.acts(request.tool, _rules_on(tx, gathered))):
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
    is_new_effect = _has_new_effect(call, ask.consent.preview)
    if not (ask.voids or is_new_effect) and set(demands) == set(asked.demands):
        return
    # A card shows this as what was approved, so it is never one that nobody approved.
    approved = asked.preview if is_new_effect and call.approvals else asked.stale_preview
    if approved and ask.consent.preview and approved.digest == ask.consent.preview.digest:
        approved = None
    consent = replace(
        ask.consent,
        demands=demands,
        stale_preview=approved,
        grantable=not warnings and ask.consent.grantable,
    )
    # Whoever has the card open saw the old facts, so their click must not count for the new.
    voids = ask.voids or is_new_effect or gate.has_new_facts(consent, asked)
    apply(tx, call, AskFirst(consent, voids, ask.grounds), cause)

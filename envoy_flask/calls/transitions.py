"""Moving a call from status to status. Each move writes its ledger row in the same transaction."""

import logging
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from envoy_flask import tracing
from envoy_flask.db.states import CallState, check_move
from envoy_flask.db.tables.attachment import Attachment
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.caller import known_as
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.db.tables.preference import preferences_of
from envoy_flask.db.transactions import Transaction
from envoy_flask.events import Event
from envoy_flask.person import Person
from envoy_flask.text import head_and_tail
from envoy_flask.tools.effects import Preview
from envoy_flask.tools.gate import Demand, Denial
from envoy_flask.tools.masking import redact
from envoy_flask.tools.running import Outcome

log = logging.getLogger(__name__)

STOPPED = "The user stopped the reply before this call ran."
VERIFY_SECONDS = (0, 3, 15, 60, 300)
"""The pause before each time that a tool is asked whether an `unknown` call acted."""
_REASON_CHARS = 4000


@dataclass(frozen=True)
class Consent:
    """Who must agree to a call before it runs, and what they are to be shown."""

    demands: tuple[Demand, ...]
    unstaffed: tuple[str, ...] = ()
    preview: Preview | None = None
    two_people: bool = False
    grant_terms: dict[str, Any] | None = None
    needs: dict[str, Any] | None = None
    """The credential that its requester has to connect before anyone is asked."""

    @property
    def stored_demands(self) -> list[dict[str, Any]]:
        return [
            {"reason": each.reason, "approver": each.approver, "rule": each.rule}
            for each in self.demands
        ]


@dataclass(frozen=True)
class Cause:
    """Who or what brought an event about, as the ledger is to tell it."""

    actor: Person | None = None
    roles: Sequence[str] = ()
    rule: str | None = None
    reason: str | None = None


def move(tx: Transaction, call: Call, to: CallState, event: str, cause: Cause) -> None:
    """`QUEUED` and `RUNNING` come to `HELD` and `ON_CLIENT` where the call is marked so."""
    before = call.state if call.status else None
    call.status = to.value
    check_move(before, call.state)
    if to not in (CallState.PENDING, CallState.RUNNING):
        call.deadline = call.lease_until = call.progress = None
    if to is not CallState.PENDING:
        call.notify_at = call.needs = None
    if to is CallState.UNKNOWN and call.verification is not None:
        call.verify_at = tx.after(VERIFY_SECONDS[0])
    if call.state is CallState.QUEUED:
        tx.queued.append(call)
    entry = record(tx, call, event, cause)
    entry.final = call.is_settled
    if before == "pending" and call.asked_at:
        entry.waited_seconds = (tx.now - call.asked_at).total_seconds()
        facts = call.span_facts | {"envoy.call.status": call.status}
        with tracing.span("wait_for_approval", call.tool, tx.caller.trace, facts, call.asked_at):
            pass


def record(tx: Transaction, call: Call, event: str, cause: Cause) -> LedgerEntry:
    """Write an event in the ledger, and have pages and observers told once it is committed."""
    actor = cause.actor if cause.actor and not cause.actor.is_visitor else None
    entry = LedgerEntry(
        at=tx.now,
        owner=call.owner,
        chat_id=known_as(call.caller_id),
        call_id=call.id,
        user_id=call.user_id,
        user_name=call.user_name,
        tool=call.tool,
        arguments=call.shown_arguments,
        event=event,
        status=call.status,
        actor_id=actor.id if actor else None,
        actor_name=cause.actor.name if cause.actor else None,
        role=", ".join(filter(None, cause.roles)) or None,
        rule=cause.rule,
        reason=head_and_tail(cause.reason, _REASON_CHARS) if cause.reason else None,
        preview=call.preview if call.status == "pending" or cause.roles else None,
        via=call.via,
        mark=call.mark,
        sources=call.origins or None,
        voids=event == "asked_again" and bool(call.decisions) and not call.approvals,
    )
    tx.session.add(entry)
    tx.touch(call)
    tx.announce(
        Event(
            f"call.{event}",
            tx.now,
            known_as(call.caller_id),
            call.owner,
            call.info(),
            entry.actor_id,
            entry.reason,
            tx.link(tx.page_of(call)),
            deepcopy(call.result) if event == "settled" else None,
        )
    )
    log.info("chat=%s call=%s %s, now %s", call.caller_id, call.id, event, call.status)
    return entry


def set_question(call: Call, consent: Consent) -> None:
    """What its card is to show. Never called for a call that runs on the approvals that it has."""
    call.demands = consent.stored_demands or call.demands
    call.needs_role = bool(call.approvers)
    call.unstaffed = list(consent.unstaffed)
    call.two_people, call.grant_terms = consent.two_people, consent.grant_terms
    if consent.preview:
        call.preview, call.preview_digest = consent.preview.blocks, consent.preview.digest


def is_stale(call: Call, preview: Preview | None) -> bool:
    """Whether a diff is no longer the one that the call's card has shown."""
    return bool(preview and call.preview_digest and preview.digest != call.preview_digest)


def warns_of_unknown(call: Call) -> bool:
    """Whether its card says that an earlier call of the tool may have acted."""
    return any(demand["rule"] == "uncertain" for demand in call.demands)


def set_expiry(tx: Transaction, call: Call, demands: Sequence[Demand]) -> None:
    """The shortest wait that a rule names, else the owner's default. It is never extended."""
    waits = [demand.expires_in for demand in demands if demand.expires_in is not None]
    if not waits and (usual := preferences_of(tx.session, call.owner).approval_expiry_seconds):
        waits = [usual]
    call.deadline = min(filter(None, [call.deadline, *map(tx.after, waits)]), default=None)


def ask(tx: Transaction, call: Call, demands: Sequence[Demand], event: str) -> None:
    call.asked_at = tx.now
    call.notify_at, call.notices = tx.after(tx.settings.notify_delay_seconds), 0
    set_expiry(tx, call, demands)
    move(tx, call, CallState.PENDING, event, cause_of_wait(call))


def wait_for_requester(tx: Transaction, call: Call, needs: dict[str, Any], event: str) -> None:
    """For a credential or an answer. Nobody can approve it meanwhile."""
    call.needs, call.asked_at, call.deadline, call.progress = needs, None, None, None
    set_expiry(tx, call, ())
    move(tx, call, CallState.PENDING, event, Cause(rule=needs["kind"]))


def cause_of_wait(call: Call) -> Cause:
    return Cause(
        roles=call.awaited,
        rule=", ".join(demand["rule"] for demand in call.demands),
        reason=" ".join(demand["reason"] for demand in call.demands),
    )


def settle(tx: Transaction, call: Call, outcome: Outcome, cause: Cause | None = None) -> None:
    """Give a call its one outcome. `tx.advance` is to follow."""
    call.result, call.model_text, call.warning = outcome.result, outcome.model_text, outcome.warning
    call.shown, call.finished_at = outcome.shown, tx.now
    tx.session.add_all(
        Attachment.of(file, position, chat_id=call.chat_id, call_id=call.id)
        for position, file in enumerate(outcome.files)
    )
    move(tx, call, CallState(outcome.status), "settled", cause or Cause(reason=trouble_in(outcome)))


def trouble_in(outcome: Outcome) -> str | None:
    return outcome.warning if outcome.status == "ok" else str(outcome.result["error"])


def refuse(tx: Transaction, call: Call, why: Denial | Outcome) -> None:
    """Settle a call that will not reach its tool."""
    if isinstance(why, Denial):
        outcome = Outcome.error("denied", "forbidden", why.reason)
        settle(tx, call, outcome, Cause(rule=why.rule, reason=why.reason))
    else:
        settle(tx, call, why)


def decline(tx: Transaction, call: Call, message: str, cause: Cause) -> None:
    outcome = Outcome.error("declined", "declined", message)
    settle(tx, call, outcome, replace(cause, reason=cause.reason or message))


def expire(tx: Transaction, call: Call) -> None:
    decline(tx, call, "The approval expired before anyone decided.", Cause(rule="expiry"))


def give_up(tx: Transaction, call: Call, what_happened: str, *, harmless: bool) -> None:
    """Settle a running call without its result. It keeps its token, to know a late result by."""
    if harmless:
        settle(tx, call, Outcome.error("failed", "error", f"{what_happened}."))
    else:
        message = f"{what_happened}. It may or may not have acted."
        settle(tx, call, Outcome.error("unknown", "unknown", message))


def keep_late_result(tx: Transaction, call: Call, outcome: Outcome, secrets: Sequence[str]) -> None:
    """The badge stays, as the model has been told it. What came later is shown beside it."""
    call.late = {"status": outcome.status, "result": outcome.result}
    told = redact(f"It ended late, as {outcome.status}: {outcome.model_text}", secrets)
    record(tx, call, "late_result", Cause(reason=told))


def time_out(tx: Transaction, call: Call) -> None:
    give_up(tx, call, "The call timed out", harmless=call.access == "read")

"""Moving a call from status to status. Each move writes its ledger row in the same transaction."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from envoy_flask.db.tables.attachment import Attachment
from envoy_flask.db.tables.call import NEXT_STATUSES, Call
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.db.tables.preference import preferences_of
from envoy_flask.db.transactions import Change
from envoy_flask.events import Event
from envoy_flask.jobs.job import Job
from envoy_flask.person import Person
from envoy_flask.text import head_and_tail
from envoy_flask.tools.gate import Demand, Denial
from envoy_flask.tools.masking import redact
from envoy_flask.tools.running import Outcome

log = logging.getLogger(__name__)

STOPPED = "The user stopped the reply before this call ran."
_REASON_CHARS = 4000


@dataclass(frozen=True)
class Cause:
    """Who or what brought an event about, as the ledger is to tell it."""

    actor: Person | None = None
    roles: Sequence[str] = ()
    rule: str | None = None
    reason: str | None = None


def move(change: Change, call: Call, status: str, event: str, cause: Cause) -> None:
    before: str | None = call.status
    if status not in NEXT_STATUSES.get(before, ()):
        raise RuntimeError(f"Call {call.id} cannot go from {before} to {status}.")
    call.status = status
    if status not in ("pending", "running"):
        call.deadline = call.lease_until = call.progress = None
    if status == "queued" and not call.held:
        change.jobs.append(Job.for_call(call))
    entry = record(change, call, event, cause)
    entry.final = call.is_settled
    if before == "pending" and call.asked_at:
        entry.waited_seconds = (change.now - call.asked_at).total_seconds()


def record(change: Change, call: Call, event: str, cause: Cause) -> LedgerEntry:
    """Write an event in the ledger, and have pages and observers told once it is committed."""
    actor = cause.actor if cause.actor and not cause.actor.is_visitor else None
    entry = LedgerEntry(
        at=change.now,
        owner=call.owner,
        chat_id=call.chat_id,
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
    )
    change.session.add(entry)
    change.touch(call)
    page = f"/approvals/{call.id}" if call.approvers else f"/chats/{call.chat_id}"
    change.announce(
        Event(
            f"call.{event}",
            change.now,
            call.chat_id,
            call.owner,
            call.info(),
            entry.actor_id,
            entry.reason,
            change.rt.link(page),
        )
    )
    log.info("chat=%s call=%s %s, now %s", call.chat_id, call.id, event, call.status)
    return entry


def set_demands(call: Call, demands: Sequence[Demand], unstaffed: Sequence[str]) -> None:
    call.demands = [{"reason": d.reason, "approver": d.approver, "rule": d.rule} for d in demands]
    call.needs_role = bool(call.approvers)
    call.unstaffed = list(unstaffed)


def warns_of_unknown(call: Call) -> bool:
    """Whether its card says that an earlier call of the tool may have acted."""
    return any(demand["rule"] == "uncertain" for demand in call.demands)


def set_expiry(change: Change, call: Call, demands: Sequence[Demand]) -> None:
    """The shortest wait that a rule names, else the owner's default. It is never extended."""
    waits = [demand.expires_in for demand in demands if demand.expires_in is not None]
    if not waits and (usual := preferences_of(change.session, call.owner).approval_expiry_seconds):
        waits = [usual]
    call.deadline = min(filter(None, [call.deadline, *map(change.after, waits)]), default=None)


def ask(change: Change, call: Call, demands: Sequence[Demand], event: str) -> None:
    call.asked_at = change.now
    set_expiry(change, call, demands)
    move(change, call, "pending", event, cause_of_wait(call))


def cause_of_wait(call: Call) -> Cause:
    return Cause(
        roles=call.awaited,
        rule=", ".join(demand["rule"] for demand in call.demands),
        reason=" ".join(demand["reason"] for demand in call.demands),
    )


def settle(change: Change, call: Call, outcome: Outcome, cause: Cause | None = None) -> None:
    """Give a call its one outcome. The caller then advances the turn."""
    call.result, call.model_text, call.warning = outcome.result, outcome.model_text, outcome.warning
    call.finished_at = change.now
    change.session.add_all(
        Attachment.of(file, position, chat_id=call.chat_id, call_id=call.id)
        for position, file in enumerate(outcome.files)
    )
    move(change, call, outcome.status, "settled", cause or Cause(reason=trouble_in(outcome)))


def trouble_in(outcome: Outcome) -> str | None:
    return outcome.warning if outcome.status == "ok" else str(outcome.result["error"])


def refuse(change: Change, call: Call, why: Denial | Outcome) -> None:
    """Settle a call that will not reach its tool."""
    if isinstance(why, Denial):
        outcome = Outcome.error("denied", "forbidden", why.reason)
        settle(change, call, outcome, Cause(rule=why.rule, reason=why.reason))
    else:
        settle(change, call, why)


def decline(change: Change, call: Call, message: str, cause: Cause) -> None:
    outcome = Outcome.error("declined", "declined", message)
    settle(change, call, outcome, replace(cause, reason=cause.reason or message))


def expire(change: Change, call: Call) -> None:
    decline(change, call, "The approval expired before anyone decided.", Cause(rule="expiry"))


def give_up(change: Change, call: Call, what_happened: str, *, harmless: bool) -> None:
    """Settle a running call without its result. It keeps its token, to know a late result by."""
    if harmless:
        settle(change, call, Outcome.error("failed", "error", f"{what_happened}."))
    else:
        message = f"{what_happened}. It may or may not have acted."
        settle(change, call, Outcome.error("unknown", "unknown", message))


def keep_late_result(change: Change, call: Call, outcome: Outcome, secrets: Sequence[str]) -> None:
    """The badge stays, as the model has been told it. What came later is shown beside it."""
    call.late = {"status": outcome.status, "result": outcome.result}
    told = redact(f"It ended late, as {outcome.status}: {outcome.model_text}", secrets)
    record(change, call, "late_result", Cause(reason=told))


def time_out(change: Change, call: Call) -> None:
    give_up(change, call, "The call timed out", harmless=call.access == "read")

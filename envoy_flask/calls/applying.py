"""`apply`: the one function that moves a call, appends to the ledger, and advances the caller.

All three happen in one transaction, under the caller's lock.
"""

import logging
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from envoy_flask import tracing
from envoy_flask.calls import serial
from envoy_flask.db import ledger_values, totals
from envoy_flask.db.states import CallState, check_move
from envoy_flask.db.tables.attachment import Attachment
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.call_values import LateResult, Output, Resolution
from envoy_flask.db.tables.caller import known_as
from envoy_flask.db.tables.ledger import RuleMatch
from envoy_flask.db.transactions import Transaction
from envoy_flask.events import Event
from envoy_flask.jobs.leases import Lease
from envoy_flask.live.call_views import call_info, span_attributes
from envoy_flask.person import Person
from envoy_flask.text import head_and_tail
from envoy_flask.tools import gate
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.gate_values import (
    REQUESTER,
    AskFirst,
    Demand,
    Deny,
    Grounds,
    Need,
    Preview,
    Request,
    Run,
    Verdict,
)
from envoy_flask.tools.running import Outcome, Status

log = logging.getLogger(__name__)

STOPPED = Outcome.error("declined", "declined", "The user stopped the reply before this call ran.")
_REASON_CHARS = 4000
_STATE_CHARS = 4000
_REPEATED_CHARS = 4000
_RETURNED = (CallState.OK, CallState.FAILED, CallState.DENIED, CallState.QUESTION)
_ASKING = (CallState.CONFIRMATION, CallState.APPROVAL)


@dataclass(frozen=True)
class Start:
    """The claim. Once this is committed, the lease's job may enter the tool."""

    tool: Tool
    lease: Lease
    run: Run


@dataclass(frozen=True)
class PutQuestion:
    needs: dict[str, Any]


@dataclass(frozen=True)
class Note:
    """An event for the ledger that leaves the call in its state, such as one of two approvals."""

    event: str
    grounds: Grounds | None = None


@dataclass(frozen=True)
class Detach:
    """Its chat carries on without it. The call stays in its state."""


Change = Verdict | Start | Detach | PutQuestion | Outcome | LateResult | Resolution | Note


@dataclass(frozen=True)
class Cause:
    """Who or what caused a change, for the ledger."""

    actor: Person | None = None
    roles: tuple[str, ...] = ()
    rule: str | None = None
    reason: str | None = None
    actor_name: str | None = None
    """For an actor who is no person."""
    grant_id: str | None = None
    request: Request | None = None
    """What the gate was asked."""


def apply(tx: Transaction, call: Call, change: Change, cause: Cause = Cause()) -> None:
    before, waiting_since = call.state, call.since
    facts = before and call.grounds.facts
    was_open = before is not None and not call.is_settled
    event, cause = _change(tx, call, change, cause)
    waited = None
    if before in _ASKING and call.state not in _ASKING:
        waited = (tx.now - waiting_since).total_seconds()
        attributes = span_attributes(call) | {"envoy.call.status": call.status}
        with tracing.span(
            "wait_for_approval", call.tool, tx.caller.trace, attributes, waiting_since
        ):
            pass
    verdict = change.run if isinstance(change, Start) else change
    grounds = None
    if isinstance(verdict, Deny | AskFirst | Run | Note) and verdict.grounds:
        grounds = _keep_grounds(tx, call, verdict.grounds, is_new=before is None)
    # A call in the copy of a chat first enters the ledger when it is resolved.
    if before is None or event == "edited" or call.copy_of or call.grounds.facts != facts:
        ledger_values.index(tx.session, call, is_new=before is None)
    voids = isinstance(change, AskFirst) and change.voids and bool(call.decisions)
    # Only an open call is sure to have its earlier entries: retention takes those of others.
    repeats = was_open and event != "edited" and len(str(call.shown_arguments)) > _REPEATED_CHARS
    columns = {"waited_seconds": waited, "voids": voids, "grounds": grounds}
    _append(tx, call, event, cause, repeats, **columns)


def _keep_grounds(tx: Transaction, call: Call, found: Grounds, *, is_new: bool) -> Grounds | None:
    """Gives them for the ledger, unless they are empty."""
    known = {(match.key, match.effect, match.watch) for match in call.grounds.matches}
    for match in found.matches:
        if (match.key, match.effect, match.watch) not in known:
            effect = "watched" if match.watch else match.effect
            row = RuleMatch(call_id=call.id, key=match.key, owner=call.owner, effect=effect)
            row.at = call.created_at
            (tx.session.add if is_new else tx.session.merge)(row)
    # A call that is refused outright is not asked for its facts again.
    call.grounds = replace(found, facts=call.grounds.facts) if found.facts is None else found
    return None if call.grounds == Grounds() else call.grounds


def change_serial_key(tx: Transaction, call: Call, key: str | None) -> None:
    """A call that is left with no key would never let the calls that it held back go on."""
    has_left, call.serial_key = bool(call.serial_key) and key is None, key
    if has_left and (following := serial.next_in_line(tx)):
        _move(tx, following, CallState.QUEUED)


def _change(tx: Transaction, call: Call, change: Change, cause: Cause) -> tuple[str, Cause]:
    """Change the row, and give the event and the cause for the ledger."""
    is_new = call.state is None
    asked = "requested" if is_new else "asked_again"
    match change:
        case Run():
            is_approval = call.state in _ASKING and cause.actor is not None
            event = "requested" if is_new else "approved" if is_approval else "requeued"
            _move(tx, call, CallState.HELD if serial.is_behind(tx, call) else CallState.QUEUED)
            return event, cause
        case Start():
            _start(tx, call, change)
            return "started", cause
        case AskFirst():
            _ask(tx, call, change)
            rules = dict.fromkeys(demand.rule for demand in call.consent.demands)
            why = {"rule": ", ".join(rules), "reason": " ".join(call.consent.reasons)}
            return asked, Cause(None, tuple(call.awaited), request=cause.request, **why)
        case Need(key, label):
            _wait(tx, call, {"kind": "credential", "key": key, "label": label})
            return asked, replace(cause, rule="credential")
        case PutQuestion(needs):
            _wait(tx, call, needs)
            return asked, replace(cause, rule="question")
        case Deny(reason, rule, type):
            status: Status = "denied" if type == "forbidden" else "failed"
            _settle(tx, call, Outcome.error(status, type, reason))
            return "settled", replace(cause, rule=rule, reason=reason)
        case Outcome():
            _settle(tx, call, change)
            trouble = change.warning if change.status == "ok" else str(change.result["error"])
            return "settled", replace(cause, reason=cause.reason or trouble)
        case LateResult():
            # The model has been given the outcome, so it stays. This is shown beside it.
            call.followup = replace(call.followup, late_result=change)
            return "late_result", cause
        case Resolution():
            call.followup, call.due_at = replace(call.followup, resolution=change), None
            _move(tx, call, CallState.RESOLVED)
            if call.followup.is_detached:
                tx.tell_model(call, kind="resolution")
            return "resolved", cause
        case Detach():
            call.followup = replace(call.followup, is_detached=True)
            tx.moved.append(call)
            return "detached", cause
        case Note(event):
            return event, cause


def _move(tx: Transaction, call: Call, to: CallState) -> None:
    check_move(call.state, to)
    is_new, was, since = call.state is None, call.state and call.status, call.since
    call.state = to
    if call.status != was:
        call.since = tx.now
        call.deadline = call.due_at = call.lease_until = None
        if call.dialogue.needs is not None:
            call.dialogue = replace(call.dialogue, needs=None)
        if call.output.progress is not None:
            call.output = replace(call.output, progress=None)
    if was == "running" and to not in (CallState.OK, CallState.UNKNOWN):
        totals.release(tx.session, call.owner, call.id, has_failed=call.is_settled)
    tx.touch(call)
    if to is CallState.QUEUED:
        tx.queued.append(call)
    if to is not CallState.RESOLVED:
        tx.moved.append(call)
    if call.serial_key and not is_new:
        has_returned = was == "running" and not call.lease_token and to in _RETURNED
        if has_returned or (was == "pending" and call.status != was):
            serial.excuse_wait(tx, call, tx.now - since)
        if following := serial.next_in_line(tx):
            _move(tx, following, CallState.QUEUED)
            if has_returned and following.serial_key == call.serial_key:
                # This job still holds the key, and hands it to whoever's turn it is.
                tx.queued.remove(following)


def _start(tx: Transaction, call: Call, start: Start) -> None:
    tool = start.tool
    _move(tx, call, CallState.ON_CLIENT if tool.runs_on_client else CallState.RUNNING)
    tx.totals.add(call.id, start.run.shares)
    if not tool.runs_on_client:
        start.lease.take(call, tx.now)
        start.lease.outlasts_stop = call.followup.is_detached
    if tool.safeguards.returns == "untrusted":
        call.trust = replace(call.trust, returns="untrusted")
    call.followup = replace(
        call.followup, is_on_client=tool.runs_on_client, can_verify=bool(tool.safeguards.verify)
    )
    call.access, call.started_at, call.deadline = tool.access, tx.now, tx.after(tool.timeout)


def _ask(tx: Transaction, call: Call, ask: AskFirst) -> None:
    call.consent = ask.consent
    if ask.voids:
        call.arguments_revision += 1
    is_requesters_turn = gate.awaited(call.consent, call.approvals, call.user_id) == [REQUESTER]
    _move(tx, call, CallState.CONFIRMATION if is_requesters_turn else CallState.APPROVAL)
    call.due_at, call.notices = tx.after(tx.settings.notify_delay_seconds), 0
    _set_expiry(tx, call, call.consent.demands)


def _wait(tx: Transaction, call: Call, needs: dict[str, Any]) -> None:
    """For a credential or an answer. Nobody can approve the call meanwhile."""
    _move(tx, call, CallState(needs["kind"]))
    call.dialogue = replace(call.dialogue, needs=needs)
    _set_expiry(tx, call, ())


def _set_expiry(tx: Transaction, call: Call, demands: tuple[Demand, ...]) -> None:
    """The shortest wait that a rule names, else the owner's default. It is never extended."""
    waits = [demand.expires_in for demand in demands if demand.expires_in is not None]
    if not waits and (usual := tx.config.preferences.approval_expiry_seconds):
        waits = [usual]
    call.deadline = min(filter(None, [call.deadline, *map(tx.after, waits)]), default=None)


def _settle(tx: Transaction, call: Call, outcome: Outcome) -> None:
    _move(tx, call, CallState(outcome.status))
    call.output = Output(None, outcome.result, outcome.blocks, outcome.warning)
    call.model_text, call.finished_at = outcome.model_text, tx.now
    if call.followup.is_detached:
        tx.tell_model(call, kind="outcome")
    if outcome.status == "unknown" and call.followup.can_verify:
        call.due_at = tx.now
    tx.session.add_all(
        Attachment.of(file, position, chat_id=call.chat_id, call_id=call.id)
        for position, file in enumerate(outcome.files)
    )


def _as_stored(request: Request) -> Request:
    """Without what the entry has in other columns, and without a large state."""
    is_small = request.state is not None and len(str(request.state)) <= _STATE_CHARS
    return replace(
        request,
        user_id=None,
        visitor_id=None,
        arguments=None,
        facts=None,
        kinds=None,
        state=request.state if is_small else None,
        preview=request.preview and Preview(digest=request.preview.digest),
        objection=request.objection and replace(request.objection, grounds=None),
    )


def _append(
    tx: Transaction, call: Call, event: str, cause: Cause, repeats_arguments: bool, **columns: Any
) -> None:
    """Write the ledger's entry, and have observers told once it is committed."""
    actor, preview, status = cause.actor, call.consent.preview, call.status
    entry = {
        "at": tx.now,
        "owner": call.owner,
        "chat_id": known_as(call.caller_id),
        "call_id": call.id,
        "user_id": call.user_id,
        "user_name": call.user_name,
        "tool": call.tool,
        "arguments": {} if repeats_arguments else call.shown_arguments,
        "repeats_arguments": repeats_arguments,
        "event": event,
        "status": status,
        "final": event == "settled",
        "actor_id": actor.id if actor and not actor.is_visitor else None,
        "actor_name": actor.name if actor else cause.actor_name,
        "role": ", ".join(filter(None, cause.roles)) or None,
        "rule": cause.rule,
        "reason": head_and_tail(cause.reason, _REASON_CHARS) if cause.reason else None,
        "preview": preview.blocks if preview and (status == "pending" or cause.roles) else None,
        "grant_id": cause.grant_id,
        "via": call.origin.via,
        "undoes": call.undoes,
        "mark": call.trust.mark,
        "sources": call.trust.origins or None,
        "request": cause.request and _as_stored(cause.request),
        **columns,
    }
    if event == "edited" or status == "declined":
        entry["assistant"] = tx.caller.assistant
        entry["prompt_version_ids"] = list(tx.caller.prompt_version_ids)
    tx.entries.append(entry)
    tx.touch(call)
    if tx.has_listeners:
        tx.announce(
            Event(
                f"call.{event}",
                tx.now,
                entry["chat_id"],
                call.owner,
                call_info(call),
                entry["actor_id"],
                entry["reason"],
                tx.link(tx.page_of(call)),
                deepcopy(call.output.result) if event == "settled" else None,
            )
        )
    log.info("chat=%s call=%s %s, now %s", call.caller_id, call.id, event, status)

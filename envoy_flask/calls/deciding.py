"""Approving, editing and declining a stored call."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from envoy_flask.calls import approvals, grants, pausing, recovery
from envoy_flask.calls.applying import Cause, Note, apply, change_serial_key
from envoy_flask.calls.approvals import Subject
from envoy_flask.calls.editing import Edit, Tried, checked_edit
from envoy_flask.calls.grants import Terms
from envoy_flask.calls.reconsidering import refreshed
from envoy_flask.calls.services import CallServices
from envoy_flask.db.states import CallState
from envoy_flask.db.tables.call import Call, Decision
from envoy_flask.db.transactions import Transaction
from envoy_flask.errors import BadInput, Conflict, NotAllowed
from envoy_flask.person import Person
from envoy_flask.tools.gate_values import REQUESTER, AskFirst, Run
from envoy_flask.tools.running import Outcome

REASON_CHARS = 2000
MOST_AT_ONCE = 500
_AS_ADMIN = ["admin"]
_CHANGED = "The call has changed since you saw it. Look at it again, then decide."
_NO_REVISION = (
    "The call has changed since it was made. Look at it again, and send its revision with "
    "your decision."
)
_SECOND_PERSON = "You have approved already. This call needs a second person."


@dataclass(frozen=True)
class _Answer:
    """A decision that has passed every check that can be made outside the caller's lock."""

    seen: Call
    person: Person
    roles: list[str]
    approve: bool
    reason: str
    edit: Edit | None = None
    grant: tuple[Terms, str | None] | None = None


def decide(
    services: CallServices,
    person: Person,
    call_id: str,
    approve: bool,
    reason: str = "",
    arguments: dict[str, Any] | None = None,
    revision: int | None = None,
    grant: Terms | None = None,
    receipt: str = "",
) -> Call:
    """The call afterwards. It is still `pending` if someone else has to approve as well."""
    answer = _answer(services, person, call_id, approve, reason, arguments, revision, receipt)
    if grant:
        if not approve:
            raise BadInput("A standing approval goes with an approval.", field="grant")
        seen = answer.seen
        tool = services.catalog.inventory(seen.owner, seen.user_id).tools.get(seen.tool)
        answer = replace(answer, grant=(grant, grants.check_terms(tool, grant)))
    return _carry_out(services, [answer])[0]


def preview_edit(
    services: CallServices,
    person: Person,
    call_id: str,
    arguments: dict[str, Any] | None,
    revision: int,
) -> Tried | None:
    """What the call would do with these arguments, which are not stored."""
    answer = _answer(services, person, call_id, True, "", arguments, revision)
    if answer.edit:
        return answer.edit.tried
    call = refreshed(services, answer.seen)
    if call.arguments_revision != revision:
        raise Conflict(_CHANGED)
    if call.consent.refusal:
        raise BadInput(call.consent.refusal, field="arguments")
    return Tried(call.consent.preview, call.shown_arguments) if call.consent.preview else None


def decide_all(
    services: CallServices,
    person: Person,
    revisions: Mapping[str, int],
    approve: bool,
    reason: str = "",
) -> list[Call]:
    """Decide on several calls, of any callers: on all of them, or on none."""
    if not 0 < len(revisions) <= MOST_AT_ONCE:
        raise BadInput(f"Select from 1 to {MOST_AT_ONCE} calls.")
    answers = [
        _answer(services, person, call_id, approve, reason, None, revision)
        for call_id, revision in revisions.items()
    ]
    return _carry_out(services, answers)


def _answer(
    services: CallServices,
    person: Person,
    call_id: str,
    approve: bool,
    reason: str,
    arguments: dict[str, Any] | None,
    revision: int | None,
    receipt: str = "",
) -> _Answer:
    call = approvals.find(services, person, call_id)
    _require_pending(call)
    if revision not in (None, call.arguments_revision):
        raise Conflict(_CHANGED)
    reason = reason.strip()
    if len(reason) > REASON_CHARS:
        raise BadInput(f"A reason can have {REASON_CHARS:,} characters.", field="reason")
    if arguments is not None and not approve:
        raise BadInput("Arguments can be changed only when approving.", field="arguments")

    if approve and call.dialogue.needs:
        raise Conflict(f"This call waits for a {call.state}, not for an approval.")
    roles = _roles_for(services, person, call, approve)
    if approve:
        pausing.require_none(services, person, call)
    if revision is None and call.arguments_revision > 1:
        raise Conflict(_NO_REVISION)
    edit = None if arguments is None else checked_edit(services, call, arguments, receipt)
    if edit and edit.consent.roles:
        # The new arguments may call for other roles, and the host is asked about those arguments.
        held = approvals.roles_held(services, person, edit.subject, edit.consent.roles)
        roles = held or [REQUESTER]
    return _Answer(call, person, roles, approve, reason, edit)


def _roles_for(services: CallServices, person: Person, call: Call, approve: bool) -> list[str]:
    if roles := approvals.roles_to_approve(services, person, call):
        return roles
    awaited = " and ".join(call.awaited) or "the person who asked"
    if approvals.is_requester(person, call) or approvals.has_triggered(person, call):
        if approve:
            who = f"Someone else, with the role {awaited}," if call.awaits_role else call.user_name
            raise NotAllowed(f"{who} has to approve this call.")
        return [REQUESTER]
    if not approve and approvals.may_overrule(person, call):
        return _AS_ADMIN
    if call.consent.roles and call.state == CallState.CONFIRMATION:
        raise Conflict(f"The call waits for {call.user_name}, who asked for it, to agree first.")
    if approvals.has_counted(person, call):
        raise Conflict(_SECOND_PERSON)
    if approvals.roles_held(services, person, Subject.of(call), call.consent.roles):
        raise Conflict(f"Your role has approved already. The call now waits for {awaited}.")
    raise NotAllowed(f"This call is for {awaited} to decide.")


def _require_pending(call: Call) -> None:
    if call.status != "pending":
        raise Conflict(f"This call has been decided already. It is now {call.status}.")


def _carry_out(services: CallServices, answers: list[_Answer]) -> list[Call]:
    with services.locked_together(answer.seen.caller_id for answer in answers) as locks:
        txs = [locks[answer.seen.caller_id] for answer in answers]
        calls = list(map(_still_as_seen, txs, answers))
        expired = [pair for pair in zip(txs, calls, strict=True) if recovery.has_expired(*pair)]
        for tx, call in expired:
            recovery.expire(tx, call)
        for tx, call, answer in zip(txs, calls, answers, strict=True) if not expired else ():
            (_approve if answer.approve else _decline)(tx, call, answer)
    if expired:
        raise Conflict("The time to decide has expired, so the call was declined.")
    return calls


def _still_as_seen(tx: Transaction, answer: _Answer) -> Call:
    call, seen = approvals.stored_call(tx.session, answer.seen.id), answer.seen
    _require_pending(call)
    asked = [(c.arguments_revision, c.consent.roles, c.dialogue.needs) for c in (call, seen)]
    if asked[0] != asked[1]:
        raise Conflict(_CHANGED)
    if not answer.approve and approvals.may_overrule(answer.person, call):
        return call
    if approvals.has_counted(answer.person, call):
        raise Conflict(_SECOND_PERSON)
    answered = set(seen.awaited) - set(call.awaited)
    if answered.issuperset(answer.roles):
        raise Conflict("This call has been approved for your role already.")
    return call


def _approve(tx: Transaction, call: Call, answer: _Answer) -> None:
    cause = Cause(answer.person, tuple(answer.roles), reason=answer.reason)
    edit, approves = answer.edit, True
    if edit:
        _store_edit(tx, call, edit)
        # An edit that sends the call on to another role is not an approval, and keeps the note.
        is_theirs = call.awaited == [REQUESTER] and answer.person.id == call.user_id
        is_asked = not set(answer.roles).isdisjoint(edit.consent.roles or answer.roles)
        approves = not edit.is_outdated and (is_theirs or is_asked)
        reason = None if approves else answer.reason
        edited = Note("edited", edit.grounds)
        apply(tx, call, edited, replace(cause, reason=reason, request=edit.request))
    _note_decision(tx, call, answer)
    if edit and edit.is_outdated:
        call.arguments_revision += 1
    if answer.grant:
        # Only for a role that they could approve this call for as it came to them.
        roles = [
            role for role in answer.roles if role in (answer.seen.consent.roles or [REQUESTER])
        ]
        grants.give(tx, call, answer.person, roles or [REQUESTER], *answer.grant)
    if not call.awaited:
        apply(tx, call, Run(), cause)
        return
    if approves:
        apply(tx, call, Note("approved"), cause)
    if edit or call.state == CallState.CONFIRMATION:
        # Ask again, so that the next approvers are notified.
        apply(tx, call, AskFirst(call.consent))


def _store_edit(tx: Transaction, call: Call, edit: Edit) -> None:
    for name, value in edit.columns.items():
        setattr(call, name, value)
    change_serial_key(tx, call, edit.request.serial_key)
    call.arguments_revision += 1
    call.origin, call.consent = replace(call.origin, is_edited=True), edit.consent


def _decline(tx: Transaction, call: Call, answer: _Answer) -> None:
    withdraws = call.awaits_role and answer.roles == [REQUESTER]
    if answer.roles == _AS_ADMIN and "admin" not in call.awaited:
        message = "An admin declined this call."
    elif answer.roles != [REQUESTER]:
        message = f"An approver ({', '.join(answer.roles)}) declined this call."
    else:
        message = f"The user {'withdrew' if withdraws else 'declined'} this call."
    if answer.reason:
        message += f" Their reason: {answer.reason}"
    _note_decision(tx, call, answer)
    rule = "withdrawal" if withdraws else None
    cause = Cause(answer.person, tuple(answer.roles), rule, answer.reason)
    apply(tx, call, Outcome.error("declined", "declined", message), cause)


def _note_decision(tx: Transaction, call: Call, answer: _Answer) -> None:
    # After an edit the call may ask something else, which this person was never asked.
    edit, asked = answer.edit, answer.seen.consent
    preview = edit.seen if edit else asked.preview
    reviewed: dict[str, Any] = {"reasons": asked.reasons, "preview": preview and preview.blocks}
    if edit:
        is_for_others = edit.consent.roles and set(answer.roles).isdisjoint(edit.consent.roles)
        reviewed["only_edited"] = bool(edit.is_outdated or is_for_others)
    call.decisions.extend(
        Decision(
            user_id=answer.person.id,
            user_name=answer.person.name,
            role=role,
            arguments_revision=call.arguments_revision,
            approved=answer.approve,
            edited=answer.edit is not None,
            reason=answer.reason,
            at=tx.now,
            reviewed=reviewed,
        )
        for role in answer.roles
    )

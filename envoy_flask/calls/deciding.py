"""Approving, editing and declining a stored call."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from envoy_flask.calls import approvals, transitions
from envoy_flask.calls.intake import argument_columns
from envoy_flask.calls.permissions import Consent, Permissions
from envoy_flask.calls.services import CallServices
from envoy_flask.calls.transitions import Cause
from envoy_flask.db.states import CallState
from envoy_flask.db.tables.call import REQUESTER, Call, Decision
from envoy_flask.db.transactions import Transaction
from envoy_flask.errors import BadInput, Conflict, Missing, NotAllowed
from envoy_flask.person import Person
from envoy_flask.tools.errors import Invalid
from envoy_flask.tools.gate import Denial
from envoy_flask.tools.masking import MASK

REASON_CHARS = 2000
_CHANGED = "The call has changed since you saw it. Look at it again, then decide."


@dataclass(frozen=True)
class _Edit:
    columns: dict[str, Any]
    consent: Consent


@dataclass(frozen=True)
class _Answer:
    """A decision that has passed every check that can be made outside the caller's lock."""

    seen: Call
    person: Person
    roles: list[str]
    approve: bool
    reason: str
    edit: _Edit | None = None


def decide(
    services: CallServices,
    person: Person,
    call_id: str,
    approve: bool,
    reason: str = "",
    arguments: dict[str, Any] | None = None,
    revision: int | None = None,
) -> Call:
    """The call afterwards. It is still `pending` if someone else has to approve as well."""
    return _apply(
        services, [_answer(services, person, call_id, approve, reason, arguments, revision)]
    )[0]


def decide_all(
    services: CallServices,
    person: Person,
    revisions: Mapping[str, int],
    approve: bool,
    reason: str = "",
) -> list[Call]:
    """Decide on several calls of one step: on all of them, or on none."""
    answers = [
        _answer(services, person, call_id, approve, reason, None, revision)
        for call_id, revision in revisions.items()
    ]
    if len({answer.seen.message_id for answer in answers}) != 1:
        raise BadInput("Name one or more calls, all of the same step.")
    return _apply(services, answers)


def _answer(
    services: CallServices,
    person: Person,
    call_id: str,
    approve: bool,
    reason: str,
    arguments: dict[str, Any] | None,
    revision: int | None,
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

    roles = _roles_for(services, person, call, approve)
    edit = None if arguments is None else _checked_edit(services, call, arguments)
    if edit:
        # The new arguments may call for other roles, and the host is asked about those arguments.
        edited = Call(**_identity_of(call), **edit.columns, status="pending")
        edited.arguments_revision = call.arguments_revision + 1
        transitions.set_demands(edited, edit.consent.demands, ())
        if edited.approvers:
            roles = approvals.roles_held(services, person, edited, edited.approvers) or [REQUESTER]
    return _Answer(call, person, roles, approve, reason, edit)


def _identity_of(call: Call) -> dict[str, Any]:
    return {name: getattr(call, name) for name in ("id", "chat_id", "owner", "user_id", "tool")}


def _roles_for(services: CallServices, person: Person, call: Call, approve: bool) -> list[str]:
    if roles := approvals.roles_to_approve(services, person, call):
        return roles
    awaited = " and ".join(call.awaited) or "the person who asked"
    if approvals.is_requester(person, call):
        if approve:
            raise NotAllowed(f"Someone else, with the role {awaited}, has to approve this call.")
        return [REQUESTER]
    if approvals.roles_held(services, person, call, call.approvers):
        raise Conflict(f"Your role has approved already. The call now waits for {awaited}.")
    raise NotAllowed(f"This call is for {awaited} to decide.")


def _checked_edit(services: CallServices, call: Call, given: dict[str, Any]) -> _Edit | None:
    """Put new arguments to the schema and the rules, as the requester. None if unchanged."""
    with services.store.read() as session:
        caller = services.caller(session, call.caller_id)
    if caller is None:
        raise Missing(approvals.NO_SUCH_CALL)
    with services.app.app_context():
        permissions = Permissions(services, caller)
        tool = permissions.tool_for(call)
        if isinstance(tool, Denial):
            raise NotAllowed(f"The call can no longer run. {tool.reason}")
        try:
            whole = _unmasked(given, call.shown_arguments, call.arguments)
            arguments = tool.validate(whole, services.settings.max_json_depth)
        except Invalid as error:
            raise BadInput(str(error), field="arguments") from None
        if repr(arguments) == repr(call.arguments):
            return None
        consent = permissions.consent(tool, call.id, arguments)
        if isinstance(consent, Denial):
            raise NotAllowed(f"The call may not run with these arguments. {consent.reason}")
        if not transitions.warns_of_unknown(call):
            # The editor has not seen that warning, so it is left for the claim to ask about.
            demands = tuple(demand for demand in consent.demands if demand.rule != "uncertain")
            consent = replace(consent, demands=demands)
        return _Edit(argument_columns(tool, arguments), consent)


def _unmasked(given: Any, shown: Any, stored: Any) -> Any:
    """`given`, with the real value wherever the editor left a mask as it was."""
    if given == MASK:
        if shown != MASK:
            raise Invalid("A hidden value has been moved. Enter the value itself there.")
        return stored
    if isinstance(given, dict):
        shown, stored = (shown, stored) if isinstance(shown, dict) else ({}, {})
        return {key: _unmasked(given[key], shown.get(key), stored.get(key)) for key in given}
    if isinstance(given, list):
        # With items added or removed, a position no longer says which secret is meant.
        if not isinstance(shown, list) or len(shown) != len(given):
            shown = stored = [None] * len(given)
        return list(map(_unmasked, given, shown, stored))
    return given


def _require_pending(call: Call) -> None:
    if call.status != "pending":
        raise Conflict(f"This call has been decided already. It is now {call.status}.")


def _apply(services: CallServices, answers: list[_Answer]) -> list[Call]:
    with services.locked(answers[0].seen.caller_id) as tx:
        calls = [_still_as_seen(tx, answer) for answer in answers]
        expired = [call for call in calls if call.deadline and call.deadline <= tx.now]
        for call in expired:
            transitions.expire(tx, call)
        if not expired:
            for call, answer in zip(calls, answers, strict=True):
                (_approve if answer.approve else _decline)(tx, call, answer)
        tx.advance(calls[0])
    if expired:
        raise Conflict("The time to decide has expired, so the call was declined.")
    return calls


def _still_as_seen(tx: Transaction, answer: _Answer) -> Call:
    call, seen = approvals.stored_call(tx.session, answer.seen.id), answer.seen
    _require_pending(call)
    if (call.arguments_revision, call.approvers) != (seen.arguments_revision, seen.approvers):
        raise Conflict(_CHANGED)
    answered = set(seen.awaited) - set(call.awaited)
    if answered.issuperset(answer.roles):
        raise Conflict("This call has been approved for your role already.")
    return call


def _approve(tx: Transaction, call: Call, answer: _Answer) -> None:
    if edit := answer.edit:
        for name, value in edit.columns.items():
            setattr(call, name, value)
        call.arguments_revision += 1
        call.edited = True
        transitions.set_demands(call, edit.consent.demands, edit.consent.unstaffed)
        transitions.set_expiry(tx, call, edit.consent.demands)
        transitions.record(tx, call, "edited", Cause(answer.person, answer.roles))
    _note_decision(tx, call, answer)
    cause = Cause(answer.person, answer.roles, reason=answer.reason)
    if not call.awaited:
        transitions.move(tx, call, CallState.QUEUED, "approved", cause)
        return
    if not set(answer.roles).isdisjoint(call.approvers):
        transitions.record(tx, call, "approved", cause)
    if edit:
        transitions.record(tx, call, "asked_again", transitions.cause_of_wait(call))


def _decline(tx: Transaction, call: Call, answer: _Answer) -> None:
    if answer.roles != [REQUESTER]:
        message = f"An approver ({', '.join(answer.roles)}) declined this call."
    else:
        message = f"The user {'withdrew' if call.approvers else 'declined'} this call."
    if answer.reason:
        message += f" Their reason: {answer.reason}"
    _note_decision(tx, call, answer)
    cause = Cause(answer.person, answer.roles, reason=answer.reason)
    transitions.decline(tx, call, message, cause)


def _note_decision(tx: Transaction, call: Call, answer: _Answer) -> None:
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
        )
        for role in answer.roles
    )

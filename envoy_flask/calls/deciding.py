"""Approving, editing and declining a stored call."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

from envoy_flask.calls import approvals, grants, transitions
from envoy_flask.calls.grants import Terms
from envoy_flask.calls.intake import argument_columns
from envoy_flask.calls.permissions import Permissions
from envoy_flask.calls.services import CallServices
from envoy_flask.calls.transitions import Cause, Consent
from envoy_flask.db.states import CallState
from envoy_flask.db.tables.call import REQUESTER, Call, Decision
from envoy_flask.db.transactions import Transaction
from envoy_flask.errors import BadInput, Conflict, Missing, NotAllowed
from envoy_flask.person import Person
from envoy_flask.tools.errors import Invalid
from envoy_flask.tools.gate import Denial
from envoy_flask.tools.masking import MASK
from envoy_flask.tools.provenance import Source, leaves
from envoy_flask.tools.running import Outcome

T = TypeVar("T")

REASON_CHARS = 2000
MOST_AT_ONCE = 500
_CHANGED = "The call has changed since you saw it. Look at it again, then decide."
_NO_REVISION = (
    "The call has changed since it was made. Look at it again, and send its revision with "
    "your decision."
)
_SECOND_PERSON = "You have approved already. This call needs a second person."


@dataclass(frozen=True)
class _Edit:
    columns: dict[str, Any]
    consent: Consent
    is_stale: bool
    """The data has changed under the preview that the editor saw, so they have yet to approve."""


@dataclass(frozen=True)
class _Answer:
    """A decision that has passed every check that can be made outside the caller's lock."""

    seen: Call
    person: Person
    roles: list[str]
    approve: bool
    reason: str
    edit: _Edit | None = None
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
) -> Call:
    """The call afterwards. It is still `pending` if someone else has to approve as well."""
    answer = _answer(services, person, call_id, approve, reason, arguments, revision)
    if grant:
        if not approve:
            raise BadInput("A standing approval goes with an approval.", field="grant")
        seen = answer.seen
        tool = services.catalog.inventory(seen.owner, seen.user_id).tools.get(seen.tool)
        answer = replace(answer, grant=(grant, grants.check_terms(tool, grant)))
    return _apply(services, [answer])[0]


def preview_edit(
    services: CallServices,
    person: Person,
    call_id: str,
    arguments: dict[str, Any] | None,
    revision: int,
) -> list[dict[str, Any]] | None:
    """What the call would do with these arguments. Nothing is stored."""
    answer = _answer(services, person, call_id, True, "", arguments, revision)
    if answer.edit is None:
        return answer.seen.preview
    return preview.blocks if (preview := answer.edit.consent.preview) else None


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

    if approve and call.needs:
        raise Conflict(f"This call waits for a {call.needs['kind']}, not for an approval.")
    roles = _roles_for(services, person, call, approve)
    if revision is None and call.arguments_revision > 1:
        raise Conflict(_NO_REVISION)
    edit = None if arguments is None else _checked_edit(services, call, arguments)
    if edit:
        # The new arguments may call for other roles, and the host is asked about those arguments.
        edited = _as_edited(call, edit.columns)
        transitions.set_question(edited, edit.consent)
        if edited.approvers:
            roles = approvals.roles_held(services, person, edited, edited.approvers) or [REQUESTER]
    return _Answer(call, person, roles, approve, reason, edit)


def _as_edited(call: Call, columns: dict[str, Any]) -> Call:
    """A copy to put to the rules, which is never stored."""
    kept = {
        name: getattr(call, name)
        for name in (
            "id",
            "chat_id",
            "direct_id",
            "owner",
            "user_id",
            "triggered_by",
            "tool",
            "mark",
            "vouched",
        )
    }
    revision = call.arguments_revision + 1
    return Call(**kept, **columns, status="pending", demands=[], arguments_revision=revision)


def _roles_for(services: CallServices, person: Person, call: Call, approve: bool) -> list[str]:
    if roles := approvals.roles_to_approve(services, person, call):
        return roles
    awaited = " and ".join(call.awaited) or "the person who asked"
    if approvals.is_requester(person, call) or approvals.has_triggered(person, call):
        if approve:
            who = f"Someone else, with the role {awaited}," if call.awaits_role else call.user_name
            raise NotAllowed(f"{who} has to approve this call.")
        return [REQUESTER]
    if call.approvers and call.awaited == [REQUESTER]:
        raise Conflict(f"The call waits for {call.user_name}, who asked for it, to agree first.")
    if approvals.has_counted(person, call):
        raise Conflict(_SECOND_PERSON)
    if approvals.roles_held(services, person, call, call.approvers):
        raise Conflict(f"Your role has approved already. The call now waits for {awaited}.")
    raise NotAllowed(f"This call is for {awaited} to decide.")


def _checked_edit(services: CallServices, call: Call, given: dict[str, Any]) -> _Edit | None:
    """Put new arguments to the schema and the rules, as the requester. None if unchanged."""
    with services.store.read() as session:
        caller = services.caller(session, call.caller_id)
    if caller is None:
        raise Missing(approvals.NO_SUCH_CALL)
    with services.app_context():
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
        columns = argument_columns(tool, arguments)
        if call.mark:
            columns["sources"] = _sources_after(call, arguments)
        edited = _as_edited(call, columns)
        edited.preview = call.preview
        columns["serial_key"] = _allowed(permissions.serial_key(tool, edited))
        consent = _allowed(permissions.consent(tool, edited))
        if consent.needs:
            raise NotAllowed(f"The requester is no longer connected to {consent.needs['label']}.")
        if not transitions.warns_of_unknown(call):
            # The editor has not seen that warning, so it is left for the claim to ask about.
            demands = tuple(demand for demand in consent.demands if demand.rule != "uncertain")
            consent = replace(consent, demands=demands)
        unedited = permissions.consent(tool, call) if call.preview_digest else None
        is_stale = isinstance(unedited, Consent) and transitions.is_stale(call, unedited.preview)
        return _Edit(columns, consent, is_stale)


def _sources_after(call: Call, arguments: dict[str, Any]) -> dict[str, Any]:
    """An argument that keeps any of its earlier values keeps its source too."""
    before, sources = call.arguments or {}, {}
    for name, value in arguments.items():
        if values := set(leaves(value)):
            is_kept = not values.isdisjoint(leaves(before.get(name)))
            sources[name] = (is_kept and (call.sources or {}).get(name)) or asdict(Source("person"))
    return sources


def _allowed(answer: T | Denial | Outcome) -> T:
    if isinstance(answer, Denial):
        raise NotAllowed(f"The call may not run with these arguments. {answer.reason}")
    if isinstance(answer, Outcome):
        raise BadInput(answer.result["error"], field="arguments")
    return answer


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
    with services.locked_together(answer.seen.caller_id for answer in answers) as locks:
        txs = [locks[answer.seen.caller_id] for answer in answers]
        calls = list(map(_still_as_seen, txs, answers))
        expired = False
        for tx, call in zip(txs, calls, strict=True):
            if call.deadline and call.deadline <= tx.now:
                expired = True
                transitions.expire(tx, call)
        if not expired:
            for tx, call, answer in zip(txs, calls, answers, strict=True):
                (_approve if answer.approve else _decline)(tx, call, answer)
        # Once for each caller, since a second time could start a second step.
        for tx, call in dict(zip(txs, calls, strict=True)).items():
            tx.advance(call)
    if expired:
        raise Conflict("The time to decide has expired, so the call was declined.")
    return calls


def _still_as_seen(tx: Transaction, answer: _Answer) -> Call:
    call, seen = approvals.stored_call(tx.session, answer.seen.id), answer.seen
    _require_pending(call)
    if (call.arguments_revision, call.approvers, call.needs) != (
        seen.arguments_revision,
        seen.approvers,
        seen.needs,
    ):
        raise Conflict(_CHANGED)
    if approvals.has_counted(answer.person, call):
        raise Conflict(_SECOND_PERSON)
    answered = set(seen.awaited) - set(call.awaited)
    if answered.issuperset(answer.roles):
        raise Conflict("This call has been approved for your role already.")
    return call


def _approve(tx: Transaction, call: Call, answer: _Answer) -> None:
    cause = Cause(answer.person, answer.roles, reason=answer.reason)
    if edit := answer.edit:
        _store_edit(tx, call, edit)
        # An edit that sends the call on to another role is not an approval, and keeps the note.
        is_theirs = call.awaited == [REQUESTER] and answer.person.id == call.user_id
        asked = call.approvers or answer.roles
        approves = not edit.is_stale and (is_theirs or not set(answer.roles).isdisjoint(asked))
        transitions.record(tx, call, "edited", replace(cause, reason=None) if approves else cause)
    else:
        approves = True
    _note_decision(tx, call, answer)
    if edit and edit.is_stale:
        call.arguments_revision += 1
    if answer.grant:
        # Only for a role that they could approve this call for as it came to them.
        roles = [role for role in answer.roles if role in (answer.seen.approvers or [REQUESTER])]
        grants.give(tx, call, answer.person, roles or [REQUESTER], *answer.grant)
    if not call.awaited:
        transitions.move(tx, call, CallState.QUEUED, "approved", cause)
        return
    if approves:
        transitions.record(tx, call, "approved", cause)
    if edit or answer.seen.awaited == [REQUESTER]:
        # Those whose turn it is now have not been told of this question.
        call.notify_at, call.notices = tx.after(tx.settings.notify_delay_seconds), 0
        transitions.record(tx, call, "asked_again", transitions.cause_of_wait(call))


def _store_edit(tx: Transaction, call: Call, edit: _Edit) -> None:
    for name, value in edit.columns.items():
        setattr(call, name, value)
    call.arguments_revision += 1
    call.edited = True
    call.stale_preview = call.preview if edit.is_stale else None
    if not edit.is_stale:
        call.demands = []
    transitions.set_question(call, edit.consent)
    transitions.set_expiry(tx, call, edit.consent.demands)


def _decline(tx: Transaction, call: Call, answer: _Answer) -> None:
    if answer.roles != [REQUESTER]:
        message = f"An approver ({', '.join(answer.roles)}) declined this call."
    else:
        message = f"The user {'withdrew' if call.awaits_role else 'declined'} this call."
    if answer.reason:
        message += f" Their reason: {answer.reason}"
    _note_decision(tx, call, answer)
    rule = "withdrawal" if call.is_withdrawn else None
    cause = Cause(answer.person, answer.roles, rule, answer.reason)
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
            shown={"reasons": call.reasons, "preview": call.preview},
        )
        for role in answer.roles
    )

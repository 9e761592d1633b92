"""Putting an approver's new arguments to the schema and the gate, as the call's requester."""

from dataclasses import dataclass, replace
from typing import Any

from envoy_flask.calls.approvals import NO_SUCH_CALL, Subject
from envoy_flask.calls.gathering import Gatherer, Proposal
from envoy_flask.calls.intake import argument_columns
from envoy_flask.calls.services import CallServices
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.call_values import Trust
from envoy_flask.errors import BadInput, Missing, NotAllowed
from envoy_flask.tools import gate
from envoy_flask.tools.errors import Invalid
from envoy_flask.tools.gate_values import Consent, Deny, Grounds, Need, Request
from envoy_flask.tools.masking import MASK
from envoy_flask.tools.provenance import Source, leaves


@dataclass(frozen=True)
class Edit:
    subject: Subject
    request: Request
    columns: dict[str, Any]
    grounds: Grounds | None
    consent: Consent
    """With a `stale_preview` if the data changed under the editor, who then has yet to approve."""


def checked_edit(services: CallServices, call: Call, given: dict[str, Any]) -> Edit | None:
    """None if the arguments are the same as before."""
    with services.store.read() as session:
        caller = services.caller(session, call.caller_id)
    if caller is None:
        raise Missing(NO_SUCH_CALL)
    with services.app_context():
        gatherer = Gatherer.of(services, caller)
        if isinstance(tool := gatherer.tool_of(call), Deny):
            raise NotAllowed(f"The call can no longer run. {tool.reason}")
        request = gatherer.about(tool, call.id, call.token_id)
        if denial := gatherer.refusal(request):
            raise NotAllowed(f"The call can no longer run. {denial.reason}")
        try:
            whole = _unmasked(given, call.shown_arguments, call.arguments)
            arguments = tool.validate(whole, services.settings.max_json_depth)
        except Invalid as error:
            raise BadInput(str(error), field="arguments") from None
        if repr(arguments) == repr(call.arguments):
            return None

        trust = _trust_after(call, arguments)
        columns = argument_columns(tool, arguments) | {"trust": trust}
        subject = Subject.of(call).edited(columns)
        edited = gatherer.gather(tool, request, Proposal(subject, arguments, trust, call))
        # A warning of an `unknown` call that the editor has not seen is left for the claim.
        standing = gatherer.peek_standing(edited.request)
        standing = replace(
            standing, is_uncertain=call.consent.has("uncertain"), repeats=call.origin.repeats
        )
        verdict = gate.decide(edited.request, edited.rules, standing)
        if isinstance(verdict, Need):
            raise NotAllowed(f"The requester is no longer connected to {verdict.label}.")
        if isinstance(verdict, Deny) and verdict.type != "forbidden":
            raise BadInput(verdict.reason, field="arguments")
        if isinstance(verdict, Deny):
            raise NotAllowed(f"The call may not run with these arguments. {verdict.reason}")

        consent, seen = verdict.consent, call.consent.preview
        if seen:
            unedited = Proposal(Subject.of(call), call.arguments or {}, call.trust, call)
            now = gatherer.gather(tool, request, unedited).request.preview
            if now and now.digest != seen.digest:
                demands = consent.demands or call.consent.demands
                consent = replace(consent, demands=demands, stale_preview=seen)
    return Edit(subject, edited.request, columns, verdict.grounds, consent)


def _trust_after(call: Call, arguments: dict[str, Any]) -> Trust:
    """An argument that keeps any of its earlier values keeps its source too."""
    before, sources = call.arguments or {}, {}
    for name, value in arguments.items() if call.trust.mark else ():
        if values := set(leaves(value)):
            is_kept = not values.isdisjoint(leaves(before.get(name)))
            sources[name] = (is_kept and call.trust.sources.get(name)) or Source("person")
    return replace(call.trust, sources=sources)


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

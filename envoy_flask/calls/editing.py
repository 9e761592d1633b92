"""Putting an approver's new arguments to the schema and the gate, as the call's requester."""

import hashlib
import json
from dataclasses import dataclass, replace
from typing import Any

from envoy_flask import exact_json
from envoy_flask.calls.approvals import NO_SUCH_CALL, Subject
from envoy_flask.calls.gathering import Gatherer, Proposal
from envoy_flask.calls.intake import argument_columns, check_length
from envoy_flask.calls.services import CallServices
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.call_values import Trust
from envoy_flask.errors import BadInput, Conflict, Missing, NotAllowed
from envoy_flask.tools import gate
from envoy_flask.tools.errors import Invalid
from envoy_flask.tools.gate_values import Consent, Demand, Deny, Grounds, Need, Preview, Request
from envoy_flask.tools.masking import MASK
from envoy_flask.tools.provenance import Source, leaves

_MOVED = Demand("What this call would do changed while it was being edited.", rule="preview")


@dataclass(frozen=True)
class Tried:
    """The preview of an edit that is not stored yet."""

    preview: Preview
    arguments: dict[str, Any]
    """Masked."""

    @property
    def receipt(self) -> str:
        """Comes back with the approval, to say which values' preview the editor saw."""
        values = json.dumps(self.arguments, sort_keys=True).encode()
        return f"{hashlib.sha256(values).hexdigest()}:{self.preview.digest}"


class PreviewChanged(Conflict):
    def __init__(self, tried: Tried) -> None:
        super().__init__(
            "What these values would do has changed since you saw it, so nothing was approved. "
            "Look at it again, then decide."
        )
        self.tried = tried


@dataclass(frozen=True)
class Edit:
    subject: Subject
    request: Request
    columns: dict[str, Any]
    grounds: Grounds | None
    consent: Consent
    seen: Preview | None
    """The preview that its editor had before them."""
    is_outdated: bool
    """The data has changed since that preview, so the editor has yet to approve."""

    @property
    def tried(self) -> Tried | None:
        preview = self.consent.preview
        return Tried(preview, self.columns["shown_arguments"]) if preview else None


def checked_edit(
    services: CallServices, call: Call, given: dict[str, Any], receipt: str = ""
) -> Edit | None:
    """None if the arguments are the same as before. `receipt` is that of a `Tried`."""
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
            check_length(services, exact_json.dumps(whole))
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
        edit = Edit(subject, edited.request, columns, verdict.grounds, consent, seen, False)
        if (tried := edit.tried) and receipt.partition(":")[0] == tried.receipt.partition(":")[0]:
            if receipt != tried.receipt:
                raise PreviewChanged(tried)
            return replace(edit, seen=tried.preview)
        if seen and not call.consent.refusal:
            # They saw the preview of other values, which holds only if the data has not moved.
            unedited = Proposal(Subject.of(call), call.arguments or {}, call.trust, call)
            now = gatherer.gather(tool, request, unedited).request.preview
            if now and now.digest == seen.digest:
                return edit
    if not seen:
        return edit
    demands = dict.fromkeys([*(consent.demands or call.consent.demands), _MOVED])
    consent = replace(consent, demands=tuple(demands), grantable=False)
    return replace(edit, consent=consent, is_outdated=True)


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

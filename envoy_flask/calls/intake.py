"""Taking in new calls: gathering first, then storing each with its verdict."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from envoy_flask.calls import duplicates, standing
from envoy_flask.calls.applying import STOPPED, Cause, apply
from envoy_flask.calls.approvals import Subject
from envoy_flask.calls.gathering import Gatherer, Proposal
from envoy_flask.calls.services import CallServices
from envoy_flask.calls.standing import Gathered
from envoy_flask.db import core_rows
from envoy_flask.db.tables.base import new_id
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.call_values import Followup, Origin, Trust
from envoy_flask.db.tables.caller import Caller
from envoy_flask.db.tables.direct import DirectCaller
from envoy_flask.db.transactions import Superseded, Transaction
from envoy_flask.errors import LimitReached
from envoy_flask.providers.messages import CallRequest
from envoy_flask.text import abridged, head_and_tail
from envoy_flask.tools.contracts.parsing import parse_arguments
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.errors import Invalid
from envoy_flask.tools.gate_values import Deny, Run, Verdict
from envoy_flask.tools.masking import MASK
from envoy_flask.tools.provenance import SourceTexts

_NAME_CHARS = 128
_REFUSED_CHARS = 4000
_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|.)")
Claim = Callable[[Transaction, Call, Run], None]
"""Starts a call in the transaction that stores it."""


@dataclass(frozen=True)
class NewCall:
    """Not a row yet, since its transaction may have to be tried again."""

    columns: dict[str, Any]
    gathered: Gathered | None
    """None where no tool has its name, or it has a `refusal`."""
    refusal: Deny | None = None

    @property
    def arguments(self) -> dict[str, Any] | None:
        """None unless they are valid."""
        secret = self.columns.get("secret_arguments")
        return None if secret is None else {**self.columns["shown_arguments"], **secret}

    def repeating(self, call_id: str) -> "NewCall":
        origin = replace(self.columns["origin"], repeats=call_id)
        gathered = self.gathered and replace(self.gathered, repeats=call_id)
        return NewCall(self.columns | {"origin": origin}, gathered)

    def without_access(self, denial: Deny) -> "NewCall":
        if self.gathered is None:
            return self
        request = replace(self.gathered.request, lost_access=denial)
        return replace(self, gathered=replace(self.gathered, request=request))


def gather_all(
    services: CallServices,
    caller: Caller,
    asked: Sequence[CallRequest],
    source_texts: SourceTexts | None = None,
) -> list[NewCall]:
    if not asked:
        return []
    if isinstance(caller, DirectCaller):
        _require_pace(services, caller)
    with services.app_context():
        gatherer = Gatherer.of(services, caller)
        if len(asked) > services.settings.max_calls_per_step:
            return [_one_for_too_many(gatherer, asked)]
        return [_gather(gatherer, each, source_texts) for each in asked]


def gather_one(services: CallServices, caller: Caller, asked: CallRequest, trust: Trust) -> NewCall:
    """For a call whose arguments come from another call, and have the `trust` of that."""
    with services.app_context():
        return _gather(Gatherer.of(services, caller), asked, None, trust)


def _require_pace(services: CallServices, caller: DirectCaller) -> None:
    """Toolsets and conversations share the count, or a new one would start afresh."""
    limit = services.settings.max_calls_per_minute
    whose = (caller.owner, caller.user_id, caller.token_id)
    if seconds := services.direct_calls.seconds_to_wait(limit, whose):
        raise LimitReached(
            f"You have made {limit:,} calls within a minute, which is the limit "
            f"(ENVOY_MAX_CALLS_PER_MINUTE). Try again in {seconds} s.",
            retry_after=seconds,
        )


def _one_for_too_many(gatherer: Gatherer, asked: Sequence[CallRequest]) -> NewCall:
    """Only the first is kept, to carry the answer, so that a runaway reply costs one row."""
    services, first = gatherer.services, asked[0]
    tool = gatherer.toolbox.inventory.tools.get(first.name)
    problem = (
        f"This was the first of {len(asked):,} calls at once, and the limit is "
        f"{services.settings.max_calls_per_step} (ENVOY_MAX_CALLS_PER_STEP). None of them ran. "
        "Split them over several steps, starting again with this one."
    )
    columns = _columns(gatherer.caller, first) | _shown_refused(gatherer, tool, first)
    return NewCall(columns, None, Deny(problem, type="invalid"))


def _columns(caller: Caller, asked: CallRequest) -> dict[str, Any]:
    return {
        "id": new_id(),
        **caller.call_columns,
        "origin": Origin(asked.id, caller.via, caller.triggered_by),
        "tool": asked.name[:_NAME_CHARS],
        # Only a chat's model is sent its own text again.
        "asked_arguments": "" if isinstance(caller, DirectCaller) else asked.arguments,
    }


def _gather(
    gatherer: Gatherer,
    asked: CallRequest,
    source_texts: SourceTexts | None,
    inherited: Trust | None = None,
) -> NewCall:
    """`source_texts` is what a marked caller has read. Without it, no value is trusted."""
    services, caller = gatherer.services, gatherer.caller
    tool = gatherer.toolbox.inventory.tools.get(asked.name)
    columns = _columns(caller, asked)
    if tool is None:
        return NewCall(columns | _shown_refused(gatherer, tool, asked), None)
    columns.update(plugin=gatherer.plugin_of(tool), access=tool.access)
    if tool.safeguards.undo:
        columns["followup"] = Followup(can_undo=True)
    request = gatherer.about(tool, columns["id"])
    arguments = None
    if denial := gatherer.refusal(request):
        # Its arguments go unchecked, so it is denied even if the cause ends before it is stored.
        request = replace(request, objection=denial)
    else:
        try:
            arguments = validated(services, tool, asked)
        except Invalid as error:
            problem = head_and_tail(str(error), _REFUSED_CHARS)
            request = replace(request, objection=Deny(problem, type="invalid"))
    if arguments is None:
        columns |= _shown_refused(gatherer, tool, asked)
        return NewCall(columns, gatherer.gathered(tool, request, columns["id"]))

    trust = replace(inherited or Trust(caller.mark), returns=gatherer.toolbox.returns(tool.name))
    if caller.mark:
        trust = _traced(trust, tool, arguments, source_texts or SourceTexts())
    columns.update(argument_columns(tool, arguments), trust=trust)
    subject = Subject.of_new(caller, columns)
    gathered = gatherer.gather(tool, request, Proposal(subject, arguments, trust))
    return NewCall(columns | {"serial_key": gathered.request.serial_key}, gathered)


def validated(services: CallServices, tool: Tool, asked: CallRequest) -> dict[str, Any]:
    if asked.cut_off:
        raise Invalid("The call was cut off before its arguments ended, so it did not run.")
    check_length(services, asked.arguments)
    return tool.validate(asked.arguments, services.settings.max_json_depth)


def check_length(services: CallServices, raw: str) -> None:
    """An escape counts as one character, so that the limit is the same in every alphabet."""
    limit = services.settings.max_argument_chars
    if len(raw) > limit and (length := len(_ESCAPE.sub("_", raw))) > limit:
        raise Invalid(
            f"The arguments have {length:,} characters as JSON, and the limit is {limit:,} "
            "(ENVOY_MAX_ARGUMENT_CHARS)."
        )


def _traced(
    trust: Trust, tool: Tool, arguments: dict[str, Any], source_texts: SourceTexts
) -> Trust:
    found = source_texts.judge(arguments, tool.input_schema, tool.safeguards.targets)
    sources = found.sources
    if tool.secrets(arguments):
        # A passage could hold a secret argument, whole or cut.
        sources = {name: replace(source, passage=None) for name, source in sources.items()}
    return replace(trust, sources=sources, is_vouched=found.vouched, is_steered=found.steered)


def argument_columns(tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    shown = tool.mask(arguments)
    return {
        "shown_arguments": shown,
        "secret_arguments": {name: real for name, real in arguments.items() if real != shown[name]},
        "summary": tool.summarize(arguments),
    }


def _shown_refused(gatherer: Gatherer, tool: Tool | None, asked: CallRequest) -> dict[str, Any]:
    """Anyone can make a call that cannot run, so little of it is kept."""
    shown = shown_unvalidated(gatherer.services, tool, asked.arguments)["shown_arguments"]
    masked = {}
    if not isinstance(gatherer.caller, DirectCaller):
        # A shared chat finds the secrets to hide in its messages by where the masks are.
        masked = {name: it for name, it in shown.items() if json.dumps(MASK) in json.dumps(it)}
    others = {name: it for name, it in shown.items() if name not in masked}
    return {"shown_arguments": masked | abridged(others, _REFUSED_CHARS)}


def shown_unvalidated(services: CallServices, tool: Tool | None, raw: str) -> dict[str, Any]:
    try:
        arguments = parse_arguments(raw, services.settings.max_json_depth)
    except Invalid:
        arguments = {}
    if tool:
        return {"shown_arguments": tool.mask(arguments)}
    # The name may be misspelt or its plugin switched off, so hide what any tool would hide.
    for other in (each for plugin in services.catalog.registry.plugins for each in plugin.tools):
        if other.has_secrets:
            known = other.input_schema.get("properties", {})
            arguments |= other.mask({key: arguments[key] for key in known if key in arguments})
    return {"shown_arguments": arguments}


def store(tx: Transaction, new: NewCall, claim: Claim | None = None, **place: Any) -> Call:
    """`place` has the columns that tie a call to its kind of caller."""
    verdict: Verdict | None = None
    if new.gathered is None:
        unknown = Deny(f"There is no tool named {new.columns['tool']!r}.", type="unknown_tool")
        verdict = new.refusal or unknown
    else:
        with suppress(Superseded):
            verdict = standing.verdict_on(tx, new.gathered, claims=claim is not None)
    call = Call.new(created_at=tx.now, **place, **new.columns)
    if not isinstance(verdict, Deny):
        verdict = duplicates.refusal(tx, call) or verdict
    cause = Cause(rule="permit", request=new.gathered.request if new.gathered else None)
    if tx.caller.stopping and not isinstance(verdict, Deny):
        apply(tx, call, STOPPED, replace(cause, rule="stop"))
    else:
        # With no verdict the call is queued, since its job gathers and decides again anyway.
        apply(tx, call, verdict or Run(), cause)
    if claim and isinstance(verdict, Run):
        claim(tx, call, verdict)
    # A flush is needed only to store a decision, or the inbox's rows, along with the call.
    if not (call.decisions or call.status == "pending"):
        core_rows.insert(tx.session.connection(), call)
    tx.session.add(call)
    return call

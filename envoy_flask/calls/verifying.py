"""The job "verify this call": ask the tool whether an `unknown` call acted.

Only a yes resolves the call. After a no, a process that was paused may still act.
"""

from contextlib import suppress
from dataclasses import replace

from envoy_flask.calls.applying import Cause, apply
from envoy_flask.calls.gathering import Gatherer
from envoy_flask.calls.services import CallServices
from envoy_flask.db.states import CallState
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.call_values import Resolution
from envoy_flask.db.transactions import Superseded, Transaction
from envoy_flask.errors import Missing
from envoy_flask.jobs.job import Job
from envoy_flask.jobs.sweep import passed
from envoy_flask.tools import consulting
from envoy_flask.tools.gate_values import Deny

PAUSES = (3, 15, 60, 300)
"""The seconds between one try and the next. The first is made at once."""


def verify_call(services: CallServices, job: Job) -> None:
    with suppress(Superseded, Missing):
        with services.locked(job.caller_id) as tx:
            call = _open_call(tx, job.id)
            if not passed(call.due_at, tx.now):
                raise Superseded
            tries = call.followup.tries
            call.followup = replace(call.followup, tries=tries + 1)
            call.due_at = tx.after(PAUSES[tries]) if tries < len(PAUSES) else None
        answer = None
        with services.app_context(), suppress(consulting.Objection):
            gatherer = Gatherer.of(services, tx.caller)
            tool = gatherer.tool_of(call)
            if not isinstance(tool, Deny) and not gatherer.connect(tool):
                ctx = gatherer.context(tool, call.id)
                answer = consulting.verify(tool, ctx, call.arguments or {})
        services.retrying(job.caller_id, _note, job.id, answer)


def _open_call(tx: Transaction, call_id: str) -> Call:
    call = tx.session.get(Call, call_id)
    if call is None or call.state != CallState.UNKNOWN:
        raise Superseded
    return call


def _note(tx: Transaction, call_id: str, answer: bool | None) -> None:
    call = _open_call(tx, call_id)
    call.followup = replace(call.followup, has_answer=True, answer=answer)
    tx.touch(call)
    if answer:
        reason = f"It took effect. {call.tool} checked that itself."
        cause = Cause(rule="verify", reason=reason, actor_name=call.tool)
        apply(tx, call, Resolution(True, call.tool), cause)

"""The job "verify this call": ask the tool whether an `unknown` call acted.

Only a yes settles the question. After a no, a process that was frozen may yet act.
"""

from contextlib import suppress

from envoy_flask.calls import transitions
from envoy_flask.calls.permissions import Permissions
from envoy_flask.calls.services import CallServices
from envoy_flask.calls.transitions import VERIFY_SECONDS, Cause
from envoy_flask.db.tables.call import Call
from envoy_flask.db.transactions import Superseded, Transaction
from envoy_flask.errors import Missing
from envoy_flask.jobs.job import Job
from envoy_flask.jobs.sweep import passed
from envoy_flask.tools import effects


def verify_call(services: CallServices, job: Job) -> None:
    with suppress(Superseded, Missing):
        with services.locked(job.caller_id) as tx:
            call = _open_call(tx, job.id)
            if not passed(call.verify_at, tx.now) or call.verification is None:
                raise Superseded
            tries = call.verification["tries"] + 1
            call.verification = call.verification | {"tries": tries}
            is_last = tries >= len(VERIFY_SECONDS)
            call.verify_at = None if is_last else tx.after(VERIFY_SECONDS[tries])
        with services.app_context():
            permissions = Permissions(services, tx.caller)
            tool, answer = permissions.installed(call.tool), None
            if (
                tool
                and permissions.plugin_of(tool) == call.plugin
                and not permissions.connect(tool)
            ):
                ctx = permissions.context(tool, call.id)
                answer = effects.verify(tool, ctx, call.arguments or {})
        services.retrying(job.caller_id, _note, job.id, answer)


def _open_call(tx: Transaction, call_id: str) -> Call:
    call = tx.session.get(Call, call_id)
    if call is None or call.status != "unknown" or call.resolution:
        raise Superseded
    return call


def _note(tx: Transaction, call_id: str, answer: bool | None) -> None:
    call = _open_call(tx, call_id)
    call.verification = (call.verification or {}) | {"answer": answer}
    tx.touch(call)
    if answer:
        call.resolution = {"happened": True, "note": "", "user_id": None, "user_name": call.tool}
        call.verify_at = None
        cause = Cause(rule="verify", reason=f"It took effect. {call.tool} checked that itself.")
        transitions.record(tx, call, "resolved", cause).actor_name = call.tool

"""Settling a call that has timed out, or whose process has died."""

from envoy_flask.calls.applying import Cause, apply
from envoy_flask.calls.services import CallServices
from envoy_flask.db.states import CallState
from envoy_flask.db.tables.call import Call
from envoy_flask.db.transactions import Superseded, Transaction
from envoy_flask.jobs.job import MAX_RESTARTS, Job
from envoy_flask.jobs.sweep import passed
from envoy_flask.tools.gate_values import Deny, Run
from envoy_flask.tools.running import Outcome

_EXPIRED = Outcome.error("declined", "declined", "The approval expired before anyone decided.")


def recover_call(services: CallServices, job: Job) -> None:
    with services.locked(job.caller_id) as tx:
        call = tx.session.get(Call, job.id)
        if call and call.status == "pending":
            if not has_expired(tx, call):
                raise Superseded
            expire(tx, call)
        elif call and passed(call.deadline, tx.now):
            apply(tx, call, timed_out(call))
        elif call and passed(call.lease_until, tx.now):
            after_death(tx, call)
        else:
            raise Superseded


def has_expired(tx: Transaction, call: Call) -> bool:
    """A waiting call's clock stands still in a pause."""
    starts = [pause.at for pause in tx.config.pauses if call.status == "pending"]
    return passed(call.deadline, min([tx.now, *starts]))


def expire(tx: Transaction, call: Call) -> None:
    apply(tx, call, _EXPIRED, Cause(rule="expiry"))


def timed_out(call: Call) -> Outcome:
    return _lost("The call timed out", is_harmless=call.access == "read")


def after_death(tx: Transaction, call: Call) -> None:
    call.deaths += 1
    died = "The process that was running the call died"
    is_harmless = call.access == "read" and not call.consent.demands
    if is_harmless and call.deaths <= MAX_RESTARTS and not tx.is_stopping(call):
        call.end_lease()
        apply(tx, call, Run(), Cause(reason=f"{died}."))
    else:
        apply(tx, call, _lost(died, is_harmless=is_harmless))


def _lost(what_happened: str, *, is_harmless: bool) -> Outcome:
    """The call keeps its lease token, so that a late result can be matched to it."""
    if is_harmless:
        return Outcome.error("failed", "error", f"{what_happened}.")
    return Outcome.error("unknown", "unknown", f"{what_happened}. It may or may not have acted.")


def fail_unstarted(services: CallServices, job: Job, cause: str) -> None:
    with services.locked(job.caller_id) as tx:
        call = tx.session.get(Call, job.id)
        if call is None or call.state != CallState.QUEUED:
            raise Superseded
        apply(tx, call, Deny(f"The call did not run: {cause}.", type="not_run"))

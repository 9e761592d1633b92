"""Settling a call that the sweep found out of time, or without its process."""

from envoy_flask.calls import transitions
from envoy_flask.calls.services import CallServices
from envoy_flask.calls.transitions import Cause
from envoy_flask.db.states import CallState
from envoy_flask.db.tables.call import Call
from envoy_flask.db.transactions import Superseded, Transaction
from envoy_flask.jobs.job import MAX_RESTARTS, Job
from envoy_flask.jobs.sweep import passed
from envoy_flask.tools.running import Outcome


def recover_call(services: CallServices, job: Job) -> None:
    with services.locked(job.caller_id) as tx:
        call = tx.session.get(Call, job.id)
        if call and passed(call.deadline, tx.now):
            (transitions.expire if call.status == "pending" else transitions.time_out)(tx, call)
        elif call and passed(call.lease_until, tx.now):
            _after_death(tx, call)
        else:
            raise Superseded
        tx.advance(call)


def _after_death(tx: Transaction, call: Call) -> None:
    call.deaths += 1
    died = "The process that was running the call died"
    harmless = call.access == "read" and not call.demands
    if harmless and call.deaths <= MAX_RESTARTS and not tx.caller.stopping:
        call.end_lease()
        transitions.move(tx, call, CallState.QUEUED, "requeued", Cause(reason=f"{died}."))
    else:
        transitions.give_up(tx, call, died, harmless=harmless)


def fail_unstarted(services: CallServices, job: Job, cause: str) -> None:
    with services.locked(job.caller_id) as tx:
        call = tx.session.get(Call, job.id)
        if call is None or call.state is not CallState.QUEUED:
            raise Superseded
        outcome = Outcome.error("failed", "not_run", f"The call did not run: {cause}.")
        transitions.settle(tx, call, outcome)
        tx.advance(call)

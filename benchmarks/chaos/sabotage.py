"""Breaking Envoy on purpose, in the harness's processes only, to show that the verdict can fail."""

from typing import Any
from unittest.mock import patch

from envoy_flask.calls import transitions
from envoy_flask.db.states import CallState
from envoy_flask.db.tables.call import Call
from envoy_flask.db.transactions import Transaction
from envoy_flask.jobs.job import Job
from envoy_flask.jobs.sweep import Sweep


def break_the_promises() -> None:
    give_up, recover, lacking = transitions.give_up, Sweep.recover, Call.lacking

    def guess(tx: Transaction, call: Call, what_happened: str, *, harmless: bool) -> None:
        """A dead payment is claimed again, and any other dead write is said to have failed."""
        if call.tool == "pay":
            call.end_lease()
            transitions.move(tx, call, CallState.QUEUED, "requeued", transitions.Cause())
        else:
            give_up(tx, call, what_happened, harmless=True)

    def forget_every_third(sweep: Sweep, job: Job) -> None:
        if job.kind != "step" or int(job.id) % 3:
            recover(sweep, job)

    def one_approval_will_do(call: Call, demands: list[Any], two_people: bool) -> list[str]:
        return [] if call.approvals else lacking(call, demands, two_people)

    patch.object(transitions, "give_up", guess).start()
    patch.object(Sweep, "recover", forget_every_third).start()
    patch.object(Call, "lacking", one_approval_will_do).start()

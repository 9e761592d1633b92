"""Breaking Envoy on purpose, in the harness's processes only, to show that the verdict can fail."""

from typing import Any
from unittest.mock import patch

from envoy_flask.calls import transitions
from envoy_flask.db.tables.call import Call
from envoy_flask.db.transactions import Change, Superseded
from envoy_flask.jobs import sweep
from envoy_flask.jobs.job import Job


def break_the_promises() -> None:
    give_up, recover_step = transitions.give_up, sweep._recover_step
    awaited: Any = vars(Call)["awaited"].fget

    def guess(change: Change, call: Call, what_happened: str, *, harmless: bool) -> None:
        """A dead payment is claimed again, and any other dead write is said to have failed."""
        if call.tool == "pay":
            call.end_lease()
            transitions.move(change, call, "queued", "requeued", transitions.Cause())
        else:
            give_up(change, call, what_happened, harmless=True)

    def forget_every_third(change: Change, job: Job) -> None:
        if int(job.id) % 3 == 0:
            raise Superseded
        recover_step(change, job)

    def one_approval_will_do(call: Call) -> Any:
        return [] if call.decisions else awaited(call)

    patch.object(transitions, "give_up", guess).start()
    patch.object(sweep, "_recover_step", forget_every_third).start()
    patch.object(Call, "awaited", property(one_approval_will_do)).start()

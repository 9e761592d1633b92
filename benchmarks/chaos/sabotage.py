"""Breaking Envoy on purpose, in the harness's processes only, to show that the verdict can fail."""

from collections.abc import Sequence
from unittest.mock import patch

from envoy_flask.calls import recovery
from envoy_flask.calls.applying import apply
from envoy_flask.db.tables.call import Call
from envoy_flask.db.transactions import Transaction
from envoy_flask.jobs.job import Job
from envoy_flask.jobs.sweep import Sweep
from envoy_flask.tools import gate
from envoy_flask.tools.gate_values import Approval, Consent, Run
from envoy_flask.tools.running import Outcome


def break_the_promises() -> None:
    recover, awaited = Sweep.recover, gate.awaited

    def guess(tx: Transaction, call: Call) -> None:
        """A dead payment is claimed again, and any other dead write is said to have failed."""
        if call.tool == "pay":
            call.end_lease()
            apply(tx, call, Run())
        else:
            apply(tx, call, Outcome.error("failed", "error", "Its process died."))

    def forget_every_third(sweep: Sweep, job: Job) -> None:
        if job.kind != "step" or int(job.id) % 3:
            recover(sweep, job)

    def one_approval_will_do(
        consent: Consent, given: Sequence[Approval], user: str | None
    ) -> list[str]:
        return [] if given else awaited(consent, given, user)

    patch.object(recovery, "after_death", guess).start()
    patch.object(Sweep, "recover", forget_every_third).start()
    patch.object(gate, "awaited", one_approval_will_do).start()

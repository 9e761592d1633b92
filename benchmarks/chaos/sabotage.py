"""Breaking Envoy on purpose, in the harness's processes only, to show that the verdict can fail."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

from envoy_flask.calls import grants, recovery, serial
from envoy_flask.calls.applying import apply
from envoy_flask.db.tables.call import Call
from envoy_flask.db.transactions import Transaction
from envoy_flask.jobs.job import Job
from envoy_flask.jobs.sweep import Sweep
from envoy_flask.tools import gate
from envoy_flask.tools.gate_values import Approval, Consent, Request, Run, Standing, Verdict
from envoy_flask.tools.rules import Rule
from envoy_flask.tools.running import Outcome


def break_the_promises() -> None:
    recover, awaited, decide = Sweep.recover, gate.awaited, gate.decide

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

    def heedless(request: Request, rules: Sequence[Rule], standing: Standing) -> Verdict:
        """Knows of no total, no pause, and no preview that approvers were shown."""
        unseen = replace(standing.consent, preview=None)
        blank = Standing()
        standing = replace(standing, totals=blank.totals, pause=blank.pause, consent=unseen)
        return decide(request, rules, standing)

    patch.object(gate, "decide", heedless).start()
    patch.object(grants, "_has_room", lambda grant, amount: True).start()
    patch.object(serial, "holding_key", lambda services, call: nullcontext()).start()
    patch.object(recovery, "after_death", guess).start()
    patch.object(Sweep, "recover", forget_every_third).start()
    patch.object(gate, "awaited", one_approval_will_do).start()

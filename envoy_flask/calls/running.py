"""The job "run this call": gather again, decide again, and claim the call.

A call becomes `running` in a committed transaction before its tool is entered. Only a read whose
process died, or a tool that raised a question, is entered again. So a write runs at most once.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from envoy_flask.calls import grants, serial, standing
from envoy_flask.calls.applying import Cause, Start, apply, change_serial_key
from envoy_flask.calls.approvals import Subject
from envoy_flask.calls.execution import Execution
from envoy_flask.calls.gathering import NO_ACCESS, Gatherer, Proposal, person_of, watching_rules
from envoy_flask.calls.intake import Claim, NewCall
from envoy_flask.calls.services import CallServices
from envoy_flask.calls.standing import Gathered
from envoy_flask.db.states import CallState
from envoy_flask.db.store import OUTAGES
from envoy_flask.db.tables.call import Call, find_call
from envoy_flask.db.tables.caller import Caller
from envoy_flask.db.transactions import Superseded, Transaction
from envoy_flask.errors import Missing
from envoy_flask.jobs.handover import Handover
from envoy_flask.jobs.job import MAX_RESTARTS, Job
from envoy_flask.jobs.leases import Lease
from envoy_flask.jobs.sweep import passed
from envoy_flask.person import Person
from envoy_flask.tools.errors import log_fault
from envoy_flask.tools.gate_values import Deny, Run
from envoy_flask.tools.running import Outcome

_MOMENT_SECONDS = 0.5
_UNSTEADY_KEY = Deny("The tool's serial key is different each time that it is asked.", "serial")


class Ending(threading.Event):
    """Set when a job in this process is over, so that its caller need not ask the database."""

    call: Call | None = None
    """With its outcome, if the job has it at hand and it has no files."""


def run_call(services: CallServices, job: Job) -> None:
    with services.store.peek() as session:
        call = find_call(session, job.id)
    if call is None or call.state != CallState.QUEUED:
        return
    with suppress(Superseded, Missing), serial.holding_key(services, call) as key:
        # Read with the key held, since its last holder may have changed the plugin's state.
        with services.store.peek() as session:
            caller = services.caller(session, job.caller_id)
        if caller:
            _Claim(services, Lease(job, services.settings.lease_seconds), key, caller, call).run()


@contextmanager
def head_start(
    services: CallServices, caller: Caller, new: NewCall
) -> Iterator[tuple[Claim, Ending] | tuple[None, None]]:
    """Lets a new call be claimed in the transaction that stores it, which the block has to commit.

    Its rules were asked a moment ago, so this spares a transaction and a second asking. It needs a
    free thread. A serial call cannot have it, since its rules are asked while its key is held.
    """
    gathered = new.gathered
    if gathered is None or gathered.request.demands or gathered.request.serial_key:
        yield None, None
        return
    call_id, tool = new.columns["id"], new.columns["tool"]
    job = Job("call", call_id, caller.id, tool, caller.user_id or "", caller.owner)
    lease = Lease(job, services.settings.lease_seconds)
    ending = Ending()

    def claim(tx: Transaction, call: Call, verdict: Run) -> None:
        handover.claimed = call
        _start(tx, call, verdict, gathered, lease)
        tx.queued.remove(call)

    def run(job: Job) -> None:
        try:
            with suppress(Superseded, Missing):
                call = handover.receive()
                if handover.claimed and not call:
                    # A commit may succeed and still raise.
                    call = services.retrying(caller.id, _if_held, lease)
                if call:
                    ending.call = _enter(services, lease, caller, call, gathered)
                else:
                    run_call(services, job)
        finally:
            ending.set()

    with Handover[Call]() as handover:
        yield (claim, ending) if services.offer(job, run) else (None, None)


def _if_held(tx: Transaction, lease: Lease) -> Call | None:
    """Its call, with the lease renewed, unless the call has ended or is out of time."""
    call = find_call(tx.session, lease.job.id)
    if call is None or not lease.holds(call) or passed(call.deadline, tx.now):
        return None
    lease.take(call, tx.now)
    return call


def _enter(
    services: CallServices, lease: Lease, caller: Caller, call: Call, gathered: Gathered
) -> Call | None:
    with services.app_context(), services.leases.tending(lease):
        found = _person_to_run_as(services, lease, caller, gathered)
        ctx = replace(gathered.ctx, user=found.user if isinstance(found, Person) else None)
        execution = Execution(services, lease, caller, call, gathered.tool, ctx)
        if isinstance(found, Person):
            execution.run()
        else:
            execution.end(found)
        return execution.recorded


def _person_to_run_as(
    services: CallServices, lease: Lease, caller: Caller, gathered: Gathered
) -> Person | Outcome:
    """The host's user is loaded again, since its object belongs to the session of one thread.

    The call is claimed and cannot be queued again, so whatever is in the way becomes its outcome.
    """
    began = time.monotonic()
    try:
        person = person_of(services, caller)
        services.db.session.rollback()
    except OUTAGES:
        return _not_run("the database could not be reached")
    if person is None:
        return Outcome.error("denied", "forbidden", NO_ACCESS.reason)
    if not person.roles >= gathered.request.roles:
        return _not_run("the person who asked lost a role just before it was to start")
    is_slow = time.monotonic() - began > _MOMENT_SECONDS
    if is_slow and not services.retrying(caller.id, _if_held, lease):
        return _not_run("the application took too long to load its user")
    return person


def _not_run(cause: str) -> Outcome:
    return Outcome.error("failed", "not_run", f"The call did not run: {cause}.")


def _start(tx: Transaction, call: Call, run: Run, gathered: Gathered, lease: Lease) -> None:
    """Claim a call that the gate lets run, and spend what it uses up."""
    if run.grant_id and gathered.matches:
        call.consent = run.consent
        grants.spend(tx, call, run.grant_id, gathered.matches)
    # The state that it runs with may be newer than that of its first entry in the ledger.
    request = gathered.request if gathered.request.state is not None else None
    apply(tx, call, Start(gathered.tool, lease, run), Cause(request=request))


class _Claim:
    def __init__(
        self, services: CallServices, lease: Lease, key: Lease | None, caller: Caller, call: Call
    ) -> None:
        self.services, self.caller, self.call = services, caller, call
        self.lease, self.key = lease, key

    def run(self) -> None:
        with self.services.app_context():
            try:
                execution = self._gather_and_claim()
            except (Superseded, Missing, *OUTAGES):
                raise
            except Exception as error:
                # Left queued, it would meet the same fault at every sweep.
                reference = log_fault(f"Starting call {self.call.id}", error)
                reason = f"The call could not be started (reference {reference})."
                self._deny(Deny(reason, type="error"))
            else:
                if execution:
                    execution.run()

    def _gather_and_claim(self) -> Execution | None:
        """What to run, if the gate allows it and this job is the one to run it."""
        services, call = self.services, self.call
        with watching_rules(services, lambda reason: self._deny(Deny(reason, "permit"))):
            try:
                gatherer = Gatherer.of(services, self.caller)
                gathered = self._gather(gatherer)
            finally:
                # Gives the host its connection back. `ctx.user` reloads when it is next used.
                services.db.session.rollback()
        if isinstance(gathered, Deny):
            self._deny(gathered)
            return None
        execution = Execution(services, self.lease, self.caller, call, gathered.tool, gathered.ctx)
        return execution if services.retrying(call.caller_id, self._claim, gathered) else None

    def _gather(self, gatherer: Gatherer) -> Gathered | Deny:
        call, tool = self.call, gatherer.tool_of(self.call)
        if isinstance(tool, Deny):
            return tool
        request = gatherer.about(tool, call.id, call.token_id)
        proposal = Proposal(Subject.of(call), call.arguments or {}, call.trust, call)
        return gatherer.gather(tool, request, proposal)

    def _as_gathered(self, tx: Transaction) -> Call:
        """The call, provided that it is still what the rules were asked about."""
        call = find_call(tx.session, self.call.id)
        if call is None or call.state != CallState.QUEUED or call.revision != self.call.revision:
            raise Superseded
        return call

    def _deny(self, deny: Deny) -> None:
        self.services.retrying(self.caller.id, lambda tx: apply(tx, self._as_gathered(tx), deny))

    def _claim(self, tx: Transaction, gathered: Gathered) -> bool:
        """Whether this job is now the one to enter the tool."""
        if (own := find_call(tx.session, self.call.id)) and self.lease.holds(own):
            return True
        call, request = self._as_gathered(tx), gathered.request
        is_other_key = request.serial_key != call.serial_key
        if is_other_key and call.deaths > MAX_RESTARTS:
            request = replace(request, objection=request.objection or _UNSTEADY_KEY)
        verdict = standing.verdict_on(tx, replace(gathered, request=request), call, claims=True)
        if isinstance(verdict, Deny):
            apply(tx, call, verdict, Cause(request=request))
        elif is_other_key:
            # The rules were asked under another key than the tool names now.
            change_serial_key(tx, call, request.serial_key)
            call.deaths += 1
            apply(tx, call, Run(), Cause(rule="serial", reason="Its serial key has changed."))
        else:
            serial.require_key(tx, call, self.key)
            if isinstance(verdict, Run):
                _start(tx, call, verdict, gathered, self.lease)
            else:
                apply(tx, call, verdict, Cause(request=request))
        return self.lease.holds(call)

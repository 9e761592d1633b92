"""The job "run this call": ask the rules again, claim the call, run it, and record what came.

A call becomes `running` in a committed transaction before its tool is entered. It is entered again
only if it is a dead read, or its tool raised a question. That is why a write runs at most once.
"""

import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, cast

from sqlalchemy import func, select

from envoy_flask import tracing
from envoy_flask.calls import credentials, grants, serial, transitions
from envoy_flask.calls.permissions import Permissions, uncertain_tools, watching_rules
from envoy_flask.calls.services import CallServices
from envoy_flask.calls.transitions import Cause, Consent
from envoy_flask.config import Settings
from envoy_flask.db.states import CallState
from envoy_flask.db.store import OUTAGES
from envoy_flask.db.tables.base import Clock
from envoy_flask.db.tables.budget import ToolLimit
from envoy_flask.db.tables.call import Call, find_call
from envoy_flask.db.tables.caller import Caller
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.db.transactions import Superseded, Transaction
from envoy_flask.errors import LimitReached, Missing
from envoy_flask.host.work import HostWork
from envoy_flask.jobs.job import Job
from envoy_flask.jobs.leases import Lease
from envoy_flask.text import is_deeper_than
from envoy_flask.tools.context import ToolContext
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.errors import log_fault
from envoy_flask.tools.gate import Denial
from envoy_flask.tools.masking import redact, redact_json
from envoy_flask.tools.questions import Question
from envoy_flask.tools.running import Outcome, ResultLimits, invoke, secrets_in
from envoy_flask.usage import budgets

_PROGRESS_CHARS = 500
_ANSWER_SECONDS = 0.2
_AWAY = Outcome.error("failed", "unknown_tool", "The tool is not available now, so it did not run.")


def run_call(services: CallServices, job: Job) -> None:
    with services.store.peek() as session:
        call, caller = find_call(session, job.id), services.caller(session, job.caller_id)
    if call and caller and call.state is CallState.QUEUED:
        with suppress(Superseded, Missing), serial.holding_key(services, call) as key:
            if key and (caller := _afresh(services, caller)) is None:
                return
            _Call(services, Lease(job, services.settings.lease_seconds), key, caller, call).run()


def _afresh(services: CallServices, caller: Caller) -> Caller | None:
    """The key's last holder may have changed the plugin's state since it was read."""
    with services.store.peek() as session:
        return services.caller(session, caller.id)


def _lacks_approval(call: Call, consent: Consent) -> bool:
    return bool(call.lacking(consent.stored_demands, consent.two_people))


def result_limits(settings: Settings) -> ResultLimits:
    return ResultLimits(
        settings.max_result_bytes, settings.max_result_chars, settings.max_attachment_bytes
    )


@dataclass(frozen=True)
class _Verdict:
    """What the rules said of a call that may go on."""

    tool: Tool
    consent: Consent
    serial_key: str | None
    cover: grants.Cover | None
    was_uncertain: bool
    is_delayed: bool


class _Call:
    def __init__(
        self, services: CallServices, lease: Lease, key: Lease | None, caller: Caller, call: Call
    ) -> None:
        self.services, self.caller, self.call = services, caller, call
        self.lease, self.key = lease, key
        self.arguments = call.arguments or {}
        self.secrets: list[str] = []
        self.progress: str | None = None
        self.shown_progress: str | None = None
        self.judged_at = self.times_out_at = float("inf")
        self.writer: threading.Thread | None = None

    def run(self) -> None:
        with self.services.app_context():
            try:
                claimed = self._judge_and_claim()
            except (Superseded, Missing, *OUTAGES):
                raise
            except Exception as error:
                # Left queued, it would meet the same fault at every sweep.
                reference = log_fault(f"Starting call {self.call.id}", error, self.secrets)
                message = f"The call could not be started (reference {reference})."
                self._refuse(Outcome.error("failed", "error", message))
            else:
                if claimed:
                    self._enter(*claimed)

    def _judge_and_claim(self) -> tuple[Tool, ToolContext] | None:
        """What to run, if the rules allow it and this job is the one to run it."""
        with watching_rules(lambda reason: self._refuse(Denial(reason, "permit"))):
            try:
                permissions = Permissions(self.services, self.caller)
                verdict = self._verdict(permissions)
            finally:
                # Gives the host its connection back; `ctx.user` reloads when it is next used.
                self.services.db.session.rollback()
        if not isinstance(verdict, _Verdict):
            self._refuse(verdict)
            return None
        tool = verdict.tool
        self.judged_at = time.monotonic()
        last = (self.call.answers or [{}])[-1]
        ctx = permissions.context(
            tool,
            self.call.id,
            stop=self.lease.cancel,
            report=self._report,
            put_question=self._ask if self.caller.is_attended else None,
            answer=last.get("values"),
            question_state=last.get("state"),
        )
        self.secrets = secrets_in(tool, ctx, self.arguments)
        ours = self.services.retrying(self.caller.id, self._claim, verdict)
        return (tool, ctx) if ours else None

    def _verdict(self, permissions: Permissions) -> _Verdict | Denial | Outcome:
        tool = permissions.tool_for(self.call)
        if isinstance(tool, Denial):
            return _AWAY if permissions.is_away(self.call) else tool
        key = permissions.serial_key(tool, self.call)
        if isinstance(key, Denial | Outcome):
            return key
        is_delayed = tool.access == "write" and self._has_queued_too_long()
        consent = permissions.consent(tool, self.call, is_delayed=is_delayed)
        if not isinstance(consent, Consent):
            return consent
        cover = None
        if _lacks_approval(self.call, consent):
            cover = grants.cover_for(self.services, tool, self.call, consent.demands)
        return _Verdict(tool, consent, key, cover, tool.name in permissions.uncertain, is_delayed)

    def _has_queued_too_long(self) -> bool:
        """As after a restore, when the call may have run since the backup was made."""
        limit = timedelta(seconds=self.services.settings.max_queue_seconds)
        # A queued call's last entry is the one that queued it.
        last = select(func.max(LedgerEntry.at), Clock()).where(LedgerEntry.call_id == self.call.id)
        with self.services.store.peek() as session:
            queued_at, now = session.execute(last).one()
            since = serial.turn_came_at(
                session, self.call, queued_at or self.call.created_at, limit
            )
        return bool(now - since > limit)

    def _enter(self, tool: Tool, ctx: ToolContext) -> None:
        services = self.services
        self.times_out_at = time.monotonic() + tool.timeout
        self.lease.on_tick = self._on_tick
        work = HostWork(services.db.session, services.store.engine, tool.name)
        with services.leases.tending(self.lease):
            with tracing.span(
                "execute_tool", tool.name, self.caller.trace, self.call.span_facts
            ) as span:
                outcome = invoke(tool, ctx, self.arguments, result_limits(services.settings), work)
                if outcome.status != "ok" and not outcome.question:
                    tracing.fail(span, outcome.status)
            self.lease.on_tick = None
            # On SQLite, a write that the tool left open would keep ours out.
            with suppress(Exception):
                services.db.session.remove()
            services.retrying(self.caller.id, self._record, outcome, ctx.state)

    def _as_judged(self, tx: Transaction) -> Call:
        """The call, provided that it is still what the rules were asked about."""
        call = find_call(tx.session, self.call.id)
        if call is None or call.status != "queued" or call.revision != self.call.revision:
            raise Superseded
        return call

    def _refuse(self, why: Denial | Outcome) -> None:
        def write(tx: Transaction) -> None:
            transitions.refuse(tx, self._as_judged(tx), why)
            tx.advance(self.call)

        self.services.retrying(self.caller.id, write)

    def _claim(self, tx: Transaction, verdict: _Verdict) -> bool:
        """Whether this job is now the one to enter the tool."""
        if (own := find_call(tx.session, self.call.id)) and self.lease.holds(own):
            return True
        call = self._as_judged(tx)
        if time.monotonic() - self.judged_at > self.lease.seconds:
            # An outage or a pause came between, and the rules may say otherwise by now.
            raise Superseded
        if not verdict.was_uncertain and call.tool in uncertain_tools(tx.session, tx.caller):
            raise Superseded
        if verdict.serial_key != call.serial_key:
            # The rules were asked under another key than the tool names now.
            call.serial_key = verdict.serial_key
            tx.touch(call)
            tx.queued.append(call)
            return False
        serial.require_key(tx, call, self.key)

        consent, cover = verdict.consent, verdict.cover
        if consent.needs:
            if credentials.is_connected(tx, call, consent.needs["key"]):
                raise Superseded
            transitions.wait_for_requester(tx, call, consent.needs, "asked_again")
            tx.advance(call)
            return False
        if is_stale := transitions.is_stale(call, consent.preview):
            call.stale_preview, cover = call.preview, None
        is_unwarned = verdict.was_uncertain and not transitions.warns_of_unknown(call)
        if is_stale or is_unwarned or (verdict.is_delayed and call.approvals):
            # Whoever approved saw another effect, or did not know that it may have happened.
            call.arguments_revision += 1
        if not is_stale and not _lacks_approval(call, consent):
            self._start(tx, call, verdict.tool)
        else:
            transitions.set_question(call, consent)
            if cover and (grant := grants.lock_one(tx, cover)):
                self._start(tx, call, verdict.tool, partial(grants.spend, tx, call, grant, cover))
            else:
                transitions.ask(tx, call, consent.demands, "asked_again")
        if self.lease.holds(call):
            return True
        tx.advance(call)
        return False

    def _start(
        self, tx: Transaction, call: Call, tool: Tool, spend: Callable[[], None] | None = None
    ) -> None:
        try:
            if not call.answers and ToolLimit in tx.in_use:
                budgets.check_call(tx.session, tx.caller, call.tool)
        except LimitReached as limit:
            transitions.refuse(tx, call, Denial(limit.message, "hourly_limit"))
            return
        if spend:
            spend()
        if tool.safeguards.returns == "untrusted":
            call.returns = "untrusted"
        call.verification = {"tries": 0} if tool.safeguards.verify else None
        call.access, call.on_client = tool.access, tool.runs_on_client
        call.started_at, call.deadline = tx.now, tx.after(tool.timeout)
        if not call.on_client:
            self.lease.take(call, tx.now)
        transitions.move(tx, call, CallState.RUNNING, "started", Cause())

    def _record(self, tx: Transaction, outcome: Outcome, state: dict[str, Any]) -> None:
        call = find_call(tx.session, self.call.id)
        if call is None or call.lease_token != self.lease.token:
            raise Superseded
        call.end_lease()
        if call.status == "running":
            states = tx.caller.plugin_state
            if fault := self._save_state(tx.caller, state):
                outcome = outcome.warned(fault)
            tx.note_state(call, is_changed=tx.caller.plugin_state != states)
            if outcome.question and tx.caller.is_attended and not tx.caller.stopping:
                needs = self._as_needs(call, outcome.question)
                transitions.wait_for_requester(tx, call, needs, "asked_again")
            else:
                transitions.settle(tx, call, outcome)
            tx.advance(call)
        else:
            transitions.keep_late_result(tx, call, outcome, self.secrets)

    def _save_state(self, caller: Caller, state: dict[str, Any]) -> str | None:
        """Keep only the keys that this call changed: its siblings may have changed others."""
        plugin = self.call.plugin or ""
        before = self.caller.plugin_state.get(plugin, {})
        try:
            text = json.dumps(state, allow_nan=False)
        except Exception:
            return "The tool's state was not saved, as it is not JSON."
        if len(text) > self.services.settings.max_result_bytes:
            return "The tool's state was not saved, as it is over ENVOY_MAX_RESULT_BYTES."
        after = json.loads(text)
        if is_deeper_than(after, self.services.settings.max_json_depth):
            return "The tool's state was not saved, as it is nested beyond ENVOY_MAX_JSON_DEPTH."
        if after != before:
            current = caller.plugin_state.get(plugin, {})
            kept = {key: current[key] for key in current if key in after or key not in before}
            changed = {
                key: after[key] for key in after if key not in before or after[key] != before[key]
            }
            caller.plugin_state = caller.plugin_state | {plugin: kept | changed}
        return None

    def _as_needs(self, call: Call, question: Question) -> dict[str, Any]:
        stored = question.stored()
        shown = {key: redact_json(stored[key], self.secrets) for key in ("message", "fields")}
        return stored | shown | {"number": len(call.answers or ())}

    def _ask(self, question: Question) -> dict[str, Any] | None:
        def write(tx: Transaction) -> int:
            call = self._held(tx)
            call.needs = self._as_needs(call, question)
            tx.touch(call)
            return int(call.needs["number"])

        with suppress(Superseded, Missing):
            number = self.services.retrying(self.caller.id, write)
            while not self.lease.cancel.wait(_ANSWER_SECONDS):
                with suppress(*OUTAGES), self.services.store.peek() as session:
                    answers = session.scalar(select(Call.answers).filter_by(id=self.call.id)) or []
                    if answers[number:]:
                        return cast(dict[str, Any] | None, answers[number]["values"])
        return None

    def _held(self, tx: Transaction) -> Call:
        call = find_call(tx.session, self.call.id)
        if call is None or not self.lease.holds(call):
            raise Superseded
        return call

    def _report(self, text: str) -> None:
        self.progress = line = redact(text, self.secrets)[:_PROGRESS_CHARS]
        for listener in self.services.progress_listeners:
            listener(self.call.id, line)

    def _on_tick(self) -> None:
        """Save progress or a timeout on a new thread, since lease renewals must not wait for it."""
        overdue = time.monotonic() >= self.times_out_at
        self.lease.is_overdue = overdue
        busy = self.writer is not None and self.writer.is_alive()
        if not busy and (overdue or self.progress != self.shown_progress):
            self.shown_progress = self.progress
            self.writer = threading.Thread(target=self._write_news, args=(overdue,), daemon=True)
            self.writer.start()

    def _write_news(self, overdue: bool) -> None:
        def write(tx: Transaction) -> None:
            call = self._held(tx)
            if overdue:
                transitions.time_out(tx, call)
                tx.advance(call)
            else:
                call.progress = self.progress
                tx.touch(call)

        with suppress(Superseded, Missing):
            self.services.retrying(self.caller.id, write)
        if overdue:
            self.lease.on_tick = None
            self.lease.cancel.set()

"""Entering the tool of a claimed call: its progress, its questions, its timeout and its outcome."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlalchemy import select

from envoy_flask import exact_json, tracing
from envoy_flask.calls import credentials, recovery, undo_plans
from envoy_flask.calls.applying import Cause, PutQuestion, apply
from envoy_flask.calls.services import CallServices
from envoy_flask.config import Settings
from envoy_flask.db import core_rows
from envoy_flask.db.store import OUTAGES
from envoy_flask.db.tables.call import Call, find_call
from envoy_flask.db.tables.call_values import Answer, LateResult
from envoy_flask.db.tables.caller import Caller
from envoy_flask.db.transactions import Superseded, Transaction
from envoy_flask.errors import Missing
from envoy_flask.host.work import HostWork
from envoy_flask.jobs.leases import Lease
from envoy_flask.live.call_views import span_attributes
from envoy_flask.text import is_deeper_than
from envoy_flask.tools.context import ToolContext
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.masking import redact, redact_json
from envoy_flask.tools.questions import Question
from envoy_flask.tools.running import Outcome, ResultLimits, invoke, secrets_in

_PROGRESS_CHARS = 500
_ANSWER_SECONDS = 0.2
_UNDO_SECONDS = 2.0


def result_limits(settings: Settings) -> ResultLimits:
    return ResultLimits(
        settings.max_result_bytes, settings.max_result_chars, settings.max_attachment_bytes
    )


def keep_late_result(tx: Transaction, call: Call, outcome: Outcome, secrets: list[str]) -> None:
    reason = redact(f"It ended late, as {outcome.status}: {outcome.model_text}", secrets)
    apply(tx, call, LateResult(outcome.status, outcome.result), Cause(reason=reason))


class Execution:
    def __init__(
        self,
        services: CallServices,
        lease: Lease,
        caller: Caller,
        call: Call,
        tool: Tool,
        ctx: ToolContext,
    ) -> None:
        self.services, self.lease, self.caller, self.call = services, lease, caller, call
        self.tool, self.arguments = tool, call.arguments or {}
        last = (call.dialogue.answers or [Answer("")])[-1]
        self.ctx = replace(
            ctx,
            stop=lease.cancel,
            report=self._report,
            put_question=self._ask if caller.is_attended else None,
            answer=last.values,
            question_state=last.state,
        )
        self.secrets = secrets_in(tool, ctx, self.arguments)
        self.progress: str | None = None
        self.saved_progress: str | None = None
        self.times_out_at = float("inf")
        self.writer: threading.Thread | None = None
        self.recorded: Call | None = None
        """The call, once `end` has committed an outcome that has no files."""

    def run(self) -> None:
        services, tool = self.services, self.tool
        self.times_out_at = time.monotonic() + tool.timeout
        self.lease.on_tick = self._on_tick
        work = HostWork(services.db.session, services.store.engine, tool.name)
        limits, attributes = result_limits(services.settings), span_attributes(self.call)
        with services.leases.tending(self.lease):
            with tracing.span("execute_tool", tool.name, self.caller.trace, attributes) as span:
                outcome = invoke(tool, self.ctx, self.arguments, limits, work)
                if outcome.status != "ok" and not outcome.question:
                    tracing.fail(span, outcome.status)
            self.lease.on_tick = None
            if tool.safeguards.undo and outcome.status == "ok":
                self._end_with_undo(outcome)
                return
            # On SQLite, a write that the tool left open would keep ours out.
            with suppress(Exception):
                services.db.session.remove()
            try:
                # Before the model hears of it, and tries again.
                if outcome.rejects_token:
                    self._mark_token_rejected()
            finally:
                self.end(outcome)

    def _end_with_undo(self, outcome: Outcome) -> None:
        """The undo is stored with the outcome, unless it is slow: the badge does not wait long."""
        services = self.services

        def end_without() -> None:
            with suppress(Superseded, Missing):
                self.end(outcome)

        def record(tx: Transaction) -> None:
            with suppress(Superseded):
                self._record(tx, outcome)
            if call := find_call(tx.session, self.call.id):
                undo_plans.keep(tx, call, plan)

        with suppress(Exception):
            services.db.session.rollback()
        spare = (self.times_out_at - time.monotonic()) / 2
        patience = threading.Timer(min(_UNDO_SECONDS, spare), end_without)
        patience.daemon = True
        patience.start()
        plan = undo_plans.ask(services, self.caller, self.call, self.tool, self.ctx, outcome.result)
        patience.cancel()
        with suppress(Exception):
            services.db.session.remove()
        services.retrying(self.caller.id, record)

    def _mark_token_rejected(self) -> None:
        caller, token = self.caller, self.ctx.credential
        if token and caller.user_id and (own := self.tool.safeguards.credential):
            credentials.mark_rejected(self.services, caller.user_id, caller.owner, own.key, token)

    def end(self, outcome: Outcome) -> None:
        call = self.services.retrying(self.caller.id, self._record, outcome)
        self.recorded = None if outcome.files else call

    def _record(self, tx: Transaction, outcome: Outcome) -> Call:
        call = self.call if self._is_as_claimed(tx) else find_call(tx.session, self.call.id)
        if call is None or call.lease_token != self.lease.token:
            raise Superseded
        call.end_lease()
        if call.status != "running":
            keep_late_result(tx, call, outcome, self.secrets)
            return call
        states = tx.caller.plugin_state
        if fault := self._save_state(tx.caller):
            outcome = outcome.warned(fault)
        tx.note_state(call, is_changed=exact_json.differ(tx.caller.plugin_state, states))
        if outcome.question and tx.caller.is_attended and not tx.is_stopping(call):
            apply(tx, call, PutQuestion(self._as_needs(call, outcome.question)))
        else:
            apply(tx, call, outcome)
        if call is self.call:
            core_rows.update(tx.session.connection(), call)
        return call

    def _is_as_claimed(self, tx: Transaction) -> bool:
        """Whether our copy of the call is the one that was claimed, and nothing has happened since.

        It serves once: an attempt to record begins by ending its lease.
        """
        return self.lease.holds(self.call) and tx.caller.revision == self.call.revision + 1

    def _save_state(self, caller: Caller) -> str | None:
        """Keep only the keys that this call changed: its siblings may have changed others."""
        plugin = self.call.plugin or ""
        before = self.caller.plugin_state.get(plugin, {})
        try:
            text = json.dumps(self.ctx.state, allow_nan=False)
        except Exception:
            return "The tool's state was not saved, as it is not JSON."
        if len(text) > self.services.settings.max_result_bytes:
            return "The tool's state was not saved, as it is over ENVOY_MAX_RESULT_BYTES."
        after = json.loads(text)
        if is_deeper_than(after, self.services.settings.max_json_depth):
            return "The tool's state was not saved, as it is nested beyond ENVOY_MAX_JSON_DEPTH."
        if exact_json.differ(after, before):
            current = caller.plugin_state.get(plugin, {})
            kept = {key: current[key] for key in current if key in after or key not in before}
            changed = {
                key: value
                for key, value in after.items()
                if key not in before or exact_json.differ(value, before[key])
            }
            caller.plugin_state = caller.plugin_state | {plugin: kept | changed}
        return None

    def _as_needs(self, call: Call, question: Question) -> dict[str, Any]:
        stored = question.stored()
        shown = {key: redact_json(stored[key], self.secrets) for key in ("message", "fields")}
        return stored | shown | {"number": len(call.dialogue.answers)}

    def _ask(self, question: Question) -> dict[str, Any] | None:
        def write(tx: Transaction) -> int:
            call = self._still_ours(tx)
            call.dialogue = replace(call.dialogue, needs=self._as_needs(call, question))
            tx.touch(call)
            return len(call.dialogue.answers)

        with suppress(Superseded, Missing):
            number = self.services.retrying(self.caller.id, write)
            while not self.lease.cancel.wait(_ANSWER_SECONDS):
                with suppress(*OUTAGES), self.services.store.peek() as session:
                    dialogue = session.scalar(select(Call.dialogue).filter_by(id=self.call.id))
                    if dialogue and dialogue.answers[number:]:
                        return dialogue.answers[number].values
        return None

    def _still_ours(self, tx: Transaction) -> Call:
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
        if not busy and (overdue or self.progress != self.saved_progress):
            self.saved_progress = self.progress
            self.writer = threading.Thread(target=self._write_news, args=(overdue,), daemon=True)
            self.writer.start()

    def _write_news(self, overdue: bool) -> None:
        def write(tx: Transaction) -> None:
            call = self._still_ours(tx)
            if overdue:
                apply(tx, call, recovery.timed_out(call))
            else:
                call.output = replace(call.output, progress=self.progress)
                tx.touch(call)

        with suppress(Superseded, Missing):
            self.services.retrying(self.caller.id, write)
        if overdue:
            self.lease.on_tick = None
            self.lease.cancel.set()

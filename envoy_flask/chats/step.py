"""The job "run this step": ask the model once, and store its reply with the calls it asks for."""

import logging
import random
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from sqlalchemy import bindparam, update

from envoy_flask.calls import intake
from envoy_flask.calls.permissions import watching_rules
from envoy_flask.chats import turns
from envoy_flask.chats.briefing import brief
from envoy_flask.chats.commands import model_for
from envoy_flask.chats.history import history_before
from envoy_flask.chats.marks import WEB_SEARCH, Marks
from envoy_flask.chats.services import ChatServices
from envoy_flask.chats.turns import ChatTransaction
from envoy_flask.db.states import StepState
from envoy_flask.db.store import OUTAGES
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.db.transactions import Superseded
from envoy_flask.errors import LimitReached, Missing, Refusal, SetupError
from envoy_flask.jobs.job import Job
from envoy_flask.jobs.leases import Lease
from envoy_flask.jobs.sweep import passed
from envoy_flask.live.drafts import Draft, Drafts
from envoy_flask.providers.base import Provider, ProviderError
from envoy_flask.providers.failures import advice
from envoy_flask.providers.messages import (
    Options,
    ProviderCall,
    ReasoningDelta,
    ReplyEnd,
    Request,
    TextDelta,
    Usage,
)
from envoy_flask.providers.refused_files import without_suspects
from envoy_flask.providers.window import Fitted, estimate_tokens, fit
from envoy_flask.tools.errors import log_fault
from envoy_flask.usage import budgets, charging

log = logging.getLogger(__name__)

_LONGEST_WAIT_SECONDS = 60
_SHRINK = 0.6
_WHILE_HELD = update(Message).where(
    Message.id == bindparam("of"), Message.lease_token == bindparam("by")
)


def run_step(services: ChatServices, job: Job) -> None:
    lease = Lease(job, services.settings.lease_seconds)
    try:
        with suppress(Superseded, Missing):
            chat, message = services.retrying(job.caller_id, _claim, lease, services.drafts)
            with services.leases.tending(lease):
                _Step(services, lease, chat, message).run()
    finally:
        with suppress(KeyError):
            if services.drafts[job.caller_id] is lease.draft:
                del services.drafts[job.caller_id]


def recover_step(services: ChatServices, job: Job) -> None:
    """For a step whose lease has run out."""
    charging.warm_up()
    with services.locked(job.caller_id) as tx:
        message = tx.session.get(Message, int(job.id))
        if message is None or not passed(message.lease_until, tx.now):
            raise Superseded
        turns.charge(tx, message, None)
        turns.step_broke_off(tx, message)


def _claim(tx: ChatTransaction, lease: Lease, drafts: Drafts) -> tuple[Chat, Message]:
    message = tx.session.get(Message, int(lease.job.id))
    if message is None or not (message.status == "queued" or lease.holds(message)):
        raise Superseded
    if message.status == "queued":
        message.move(StepState.RUNNING)
    lease.take(message, tx.now)
    _open_draft(tx, lease, message, drafts)
    return tx.chat, message


def _open_draft(tx: ChatTransaction, lease: Lease, message: Message, drafts: Drafts) -> None:
    turns.start_over(tx, message)
    lease.draft = Draft(message.chat_id, message.id, message.attempt)
    drafts[message.chat_id] = lease.draft


class _Step:
    def __init__(self, services: ChatServices, lease: Lease, chat: Chat, message: Message) -> None:
        self.services, self.lease, self.chat, self.message = services, lease, chat, message
        self.provider_calls: list[dict[str, Any]] = []
        self.reported: Usage | None = None
        self.free = False
        self.notice: str | None = None
        self.activity: str | None = None
        self.marks: Marks

    @property
    def draft(self) -> Draft:
        assert self.lease.draft
        return self.lease.draft

    def run(self) -> None:
        try:
            if finish := self._ask():
                self._complete(finish)
            else:
                self._end(_interrupted)
        except (Superseded, Missing):
            raise
        except OUTAGES as error:
            log.warning(
                "chat=%s step=%s met %s", self.chat.id, self.message.id, type(error).__name__
            )
            self._end(turns.step_broke_off)
        except ProviderError as error:
            self._fail(error.kind, error.message)
        except LimitReached as error:
            self._fail("limit", error.message)
        except (Refusal, SetupError) as error:
            self._fail("setup", str(error))
        except Exception as error:
            reference = log_fault(f"Step {self.message.id} of chat {self.chat.id}", error)
            self._fail("internal", f"The reply could not be made (reference {reference}).")

    def _ask(self) -> ReplyEnd | None:
        """Get a whole reply, trying again where that may help. None if it was cancelled."""
        services = self.services
        choice = model_for(services, self.chat.owner, self.chat.model, self.chat.toolset)
        self.free = choice.model.demo
        with watching_rules(partial(self._end, _abandoned)):
            briefing = brief(services, self.chat)
        with services.store.read() as session:
            history = history_before(session, self.message)
        self.marks = Marks(services.store, self.chat, briefing.toolbox, history)
        self._mark(self.chat.mark or self.marks.first_cause())
        whole = Request(
            choice.model.name,
            briefing.system,
            history.messages(),
            briefing.tools,
            self._options(choice.model.options),
            first_step=self.message.step == 1,
            silence_seconds=services.settings.provider_timeout_seconds,
            max_reply_characters=services.settings.max_reply_chars,
            max_reply_seconds=services.settings.max_reply_seconds,
            gather_seconds=_gather_seconds(replies=len(services.drafts)),
        )
        fitted = fit(whole, choice.model.context_window)
        retries = refused = 0
        while not self.lease.cancel.is_set() and not services.runner.draining:
            self.notice = left_out(fitted, refused)
            self._reserve(choice.id, 0 if self.free else estimate_tokens(fitted.request))
            try:
                return self._stream(choice.provider, fitted.request)
            except ProviderError as error:
                self._note_cost_of(error)
                spared, suspects = without_suspects(fitted.request, error)
                if suspects:
                    whole, fitted = spared, replace(fitted, request=spared)
                    refused += suspects
                    self._start_over(None)
                elif error.kind == "context_too_long":
                    # The window is unknown or the estimate was low: believe the provider.
                    size = estimate_tokens(fitted.request)
                    fitted = fit(whole, int(size * _SHRINK))
                    if estimate_tokens(fitted.request) >= size:
                        raise
                    self._start_over(None)
                else:
                    retries += 1
                    self._wait_to_retry(error, retries)
        return None

    def _options(self, of_model: Options) -> Options:
        key = self.chat.assistant
        assistant = self.services.catalog.assistant(self.chat.owner, key) if key else None
        names = ("temperature", "reasoning_effort", "tool_choice") if assistant else ()
        own = {name: value for name in names if (value := getattr(assistant, name)) is not None}
        # An operator's extra parameter of the same name would win otherwise.
        extra = {name: value for name, value in of_model.parameters.items() if name not in own}
        return replace(of_model, parameters=extra, **own)

    def _mark(self, cause: str | None) -> None:
        """Before the model reads the text, so that nothing it writes afterwards goes unmarked."""
        if cause and not self.chat.mark:
            self._write(_set_mark, cause)
            self.chat.mark = cause

    def _reserve(self, model_id: str, tokens: int) -> None:
        """Check the caps, and note what is about to be spent where other steps will see it."""
        if not self.free:
            charging.warm_up()
        estimate = {"of": self.message.id, "by": self.lease.token, "input_estimate": tokens}
        with self.services.store.write() as session:
            budgets.check_step(session, self.chat, model_id, self.free)
            if not session.connection().execute(_WHILE_HELD, estimate).rowcount:
                raise Superseded
        self.draft.input_estimate = tokens

    def _stream(self, provider: Provider, request: Request) -> ReplyEnd | None:
        draft, cancel = self.draft, self.lease.cancel
        room = self.services.settings.max_reply_chars
        try:
            with self.services.app_context():
                for event in provider.stream(request, cancel):
                    if isinstance(event, ReplyEnd):
                        self.reported = event.usage
                        return event
                    if cancel.is_set():
                        break
                    if isinstance(event, TextDelta):
                        draft.text.append(event.text)
                        room -= len(event.text) or 1
                    elif isinstance(event, ReasoningDelta):
                        draft.reasoning.append(event.text)
                        room -= len(event.text) or 1
                    else:
                        room -= self._note_provider_call(event)
                    if room < 0:
                        limit = f"{self.services.settings.max_reply_chars:,} characters"
                        raise LimitReached(f"The reply passed {limit} (ENVOY_MAX_REPLY_CHARS).")
                    if self.activity:
                        self._write(self._clear_activity)
        except ProviderError:
            if not cancel.is_set():
                raise
        if cancel.is_set():
            return None
        raise ProviderError("ended_early", "The stream ended before the reply did.")

    def _note_provider_call(self, event: ProviderCall) -> int:
        self.provider_calls.append({"name": event.name, "arguments": event.arguments})
        if not self.chat.mark and self.marks.distrusts_search:
            self._mark(WEB_SEARCH)
        self._write(self._clear_activity)
        return len(str(self.provider_calls[-1]))

    def _note_cost_of(self, error: ProviderError) -> None:
        self.reported = error.usage
        if not (self.draft.text or self.draft.reasoning or self.provider_calls):
            # A request that was turned away is not billed.
            self.draft.input_estimate = 0

    def _wait_to_retry(self, error: ProviderError, retry: int) -> None:
        allowed = self.services.settings.provider_retries
        wait = error.retry_after
        if wait is None:
            wait = min(0.5 * 2 ** min(retry - 1, 6) * random.uniform(1, 1.25), 30)
        if not error.transient or retry > allowed or wait > _LONGEST_WAIT_SECONDS:
            raise error
        log.info("chat=%s step=%s retries after %s", self.chat.id, self.message.id, error.kind)
        self._start_over(f"{advice(error.kind)[0]}. Retrying ({retry} of {allowed})…")
        self.lease.cancel.wait(wait)

    def _start_over(self, activity: str | None) -> None:
        """Drop what a failed attempt wrote, so that no text or call is there twice."""
        self._write(self._next_attempt, self.draft, activity)
        self.provider_calls, self.reported, self.activity = [], None, activity

    def _next_attempt(
        self, tx: ChatTransaction, message: Message, failed: Draft, activity: str | None
    ) -> None:
        if message.attempt == failed.attempt:
            self._keep(tx, message, failed)
        _open_draft(tx, self.lease, message, self.services.drafts)
        message.activity = activity

    def _clear_activity(self, tx: ChatTransaction, message: Message) -> None:
        message.activity = self.activity = None
        message.provider_calls = list(self.provider_calls)
        tx.touch(message)

    def _complete(self, finish: ReplyEnd) -> None:
        limit = self.services.settings.max_calls_per_step
        if len(finish.calls) > limit:
            raise LimitReached(
                f"The model asked for {len(finish.calls)} calls at once, and the limit is "
                f"{limit} (ENVOY_MAX_CALLS_PER_STEP). None of them ran."
            )
        broken_off = finish.reason == "refusal"
        requests = [replace(call, cut_off=True) if broken_off else call for call in finish.calls]
        with watching_rules(partial(self._end, _abandoned)) if requests else nullcontext():
            reading = self.marks.reading if self.chat.mark and requests else None
            checked = intake.check(self.services, self.chat, requests, reading)
        links = self.marks.vouched_links("".join(self.draft.text)) if self.chat.mark else None
        self._end(_store_reply, finish, checked, links)

    def _fail(self, kind: str, error: str) -> None:
        self._end(turns.fail_step, kind, error)

    def _keep(self, tx: ChatTransaction, message: Message, draft: Draft) -> None:
        for name, value in draft.columns().items():
            setattr(message, name, value)
        message.provider_calls, message.notice = list(self.provider_calls), self.notice
        turns.charge(tx, message, self.reported, free=self.free)

    def _end(self, how: Callable[..., None], *args: Any) -> None:
        self._write(how, *args, keep=True)

    def _write(self, write: Callable[..., None], *args: Any, keep: bool = False) -> None:
        """Call `write(tx, message, *args)` if the lease holds. `keep` saves the text first."""
        self.services.retrying(self.chat.id, self._while_held, write, args, keep)

    def _while_held(
        self, tx: ChatTransaction, write: Callable[..., None], args: Any, keep: bool
    ) -> None:
        message = tx.session.get(Message, self.message.id)
        if message is None or not self.lease.holds(message):
            raise Superseded
        if keep:
            self._keep(tx, message, self.draft)
        write(tx, message, *args)


def _store_reply(
    tx: ChatTransaction,
    message: Message,
    end: ReplyEnd,
    checked: list[intake.Checked],
    links: list[str] | None,
) -> None:
    message.vouched_links = links
    message.stop_reason, message.opaque = end.reason, end.opaque
    intake.store(tx, checked, message_id=message.id)
    turns.end_step(tx, message, StepState.DONE)


def _set_mark(tx: ChatTransaction, message: Message, cause: str) -> None:
    tx.chat.mark = tx.chat.mark or cause
    message.vouched_links = []
    tx.touch(message)


def _interrupted(tx: ChatTransaction, message: Message) -> None:
    if tx.chat.stopping:
        turns.end_step(tx, message, StepState.STOPPED)
    else:
        turns.repeat_step(tx, message)


def _abandoned(tx: ChatTransaction, message: Message, error: str) -> None:
    """Stopped, not failed: Retry then makes a new step, as this one's thread is still held."""
    message.error_kind, message.error = "setup", error
    turns.end_step(tx, message, StepState.STOPPED)


def _gather_seconds(replies: int) -> float:
    """A batch of tokens costs little more to read and draw than one, so a busy process waits."""
    return min(0.03 + 0.001 * replies, 0.14)


def left_out(fitted: Fitted, refused_files: int) -> str | None:
    def count(number: int, noun: str) -> str:
        return f"{number} {noun}{' was' if number == 1 else 's were'}"

    changes = []
    if fitted.shortened:
        changes.append(f"{count(fitted.shortened, 'old tool result')} shortened")
    if fitted.dropped_turns:
        changes.append(f"{count(fitted.dropped_turns, 'early turn')} left out")
    notes = [f"To fit the model's window, {' and '.join(changes)}."] if changes else []
    if refused_files:
        notes.append(
            f"The provider refused an image or a PDF, so {count(refused_files, 'file')} left out."
        )
    return " ".join(notes) or None

"""The job "run this step": ask the model once, and store its reply with the calls it asks for."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from envoy_flask import tracing
from envoy_flask.calls import intake
from envoy_flask.calls.gathering import watching_rules
from envoy_flask.catalog.providers.offered import OfferedModel
from envoy_flask.chats import turns
from envoy_flask.chats.commands import model_for
from envoy_flask.chats.fitting import Fitting, retry_wait
from envoy_flask.chats.held_step import HeldStep, open_draft
from envoy_flask.chats.history import History, history_before
from envoy_flask.chats.marks import SEARCH_IS_OFF, WEB_SEARCH, Marks
from envoy_flask.chats.model_context import bare_request, build_context
from envoy_flask.chats.services import ChatServices
from envoy_flask.chats.turns import ChatTransaction
from envoy_flask.db.states import StepState
from envoy_flask.db.store import OUTAGES
from envoy_flask.db.tables.chat import Message
from envoy_flask.db.transactions import Superseded
from envoy_flask.errors import LimitReached, Missing, Refusal, SetupError
from envoy_flask.jobs.handover import Handover
from envoy_flask.jobs.job import Job
from envoy_flask.jobs.leases import Lease
from envoy_flask.jobs.sweep import passed
from envoy_flask.providers import unparsed_calls
from envoy_flask.providers.base import Provider, ProviderError
from envoy_flask.providers.failures import advice
from envoy_flask.providers.messages import (
    ProviderCall,
    ReasoningDelta,
    ReplyEnd,
    Request,
    TextDelta,
    TextWasReasoning,
)
from envoy_flask.providers.window import estimate_tokens
from envoy_flask.tools.errors import log_fault
from envoy_flask.usage import charging

log = logging.getLogger(__name__)


def run_step(services: ChatServices, job: Job) -> None:
    _run(services, Lease(job, services.settings.lease_seconds))


@contextmanager
def head_start(
    services: ChatServices, choice: OfferedModel
) -> Iterator[Callable[[ChatTransaction, Message], None]]:
    """Lets a new step be claimed in the transaction that stores it, which the block has to commit.

    That spares a transaction, and finding its model again. With no free thread it stays queued.
    """

    def claim(tx: ChatTransaction, message: Message) -> None:
        if not services.runner.takes_jobs or tx.chat.model != choice.id:
            return
        lease = Lease(Job.of(message, tx.chat), services.settings.lease_seconds)
        if services.runner.offer(lease.job, lambda _: run(lease)):
            tx.queued.remove(message)
            handover.claimed = _take(tx, services, lease, message)

    def run(lease: Lease) -> None:
        held = handover.receive()
        _run(services, lease, held, choice if held else None)

    with Handover[HeldStep]() as handover:
        yield claim


def _run(
    services: ChatServices,
    lease: Lease,
    held: HeldStep | None = None,
    choice: OfferedModel | None = None,
) -> None:
    chat_id = lease.job.caller_id
    try:
        with suppress(Superseded, Missing):
            held = held or services.retrying(chat_id, _claim, services, lease)
            with services.leases.tending(lease):
                _Step(held, choice).run()
    finally:
        with suppress(KeyError):
            if services.drafts[chat_id] is lease.draft:
                del services.drafts[chat_id]


def recover_step(services: ChatServices, job: Job) -> None:
    """For a step whose lease has run out."""
    charging.warm_up()
    with services.locked(job.caller_id) as tx:
        message = tx.message(int(job.id))
        if message is None or not passed(message.lease_until, tx.now):
            raise Superseded
        turns.charge(tx, message, None)
        turns.step_broke_off(tx, message)


def _claim(tx: ChatTransaction, services: ChatServices, lease: Lease) -> HeldStep:
    message = tx.message(int(lease.job.id))
    if message is None or not (message.status == "queued" or lease.holds(message)):
        raise Superseded
    return _take(tx, services, lease, message)


def _take(tx: ChatTransaction, services: ChatServices, lease: Lease, message: Message) -> HeldStep:
    if message.status == "queued":
        message.move(StepState.RUNNING)
    lease.take(message, tx.now)
    open_draft(tx, lease, message, services.drafts)
    return HeldStep(services, lease, tx, message)


def _read_history(services: ChatServices, step: Message, request_bytes: int) -> History:
    with services.store.peek() as session:
        return history_before(session, step, request_bytes)


class _Step:
    def __init__(self, held: HeldStep, choice: OfferedModel | None) -> None:
        self.held, self.services, self.lease = held, held.services, held.lease
        self.chat, self.message, self.choice = held.chat, held.message, choice
        self.first_heard_at: float | None = None
        self.marks: Marks
        self.fitting: Fitting

    def run(self) -> None:
        try:
            if finish := self._ask():
                self._complete(finish)
            else:
                self.held.end(_interrupted)
        except (Superseded, Missing):
            raise
        except OUTAGES as error:
            log.warning(
                "chat=%s step=%s met %s", self.chat.id, self.message.id, type(error).__name__
            )
            self.held.end(turns.step_broke_off)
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
        choice = self.choice or model_for(
            services, self.chat.owner, self.chat.model, self.chat.toolset
        )
        self.held.free = choice.model.demo
        with self._watching_rules():
            context = build_context(services, self.chat)
        key = self.chat.assistant
        assistant = services.catalog.assistant(self.chat.owner, key) if key else None
        bare = bare_request(services, choice, context, assistant, self.message.step == 1)
        # A method here would make a cycle, which keeps the files in memory after the step.
        read_history = partial(_read_history, services, self.message)
        self.fitting = fitting = Fitting(choice, bare, read_history, self.chat.model_limits)
        retries = 0
        while not self.lease.cancel.is_set() and not services.runner.draining:
            self.marks = Marks(services.store, self.chat, context.toolbox, fitting.history)
            self.held.mark(self.chat.mark or self.marks.first_cause())
            request = self._with_safe_search(fitting.request)
            self.held.notice = self._notice()
            self.held.reserve(choice.id, estimate_tokens(fitting.request))
            try:
                end = self._measured(choice, request)
                if not (end and fitting.adjust_to_usage(end.usage)):
                    self.held.notice = self._notice()
                    return end
                self.held.start_over(None)
            except ProviderError as error:
                self.held.note_cost_of(error)
                if fitting.adjust(error):
                    self.held.start_over(None)
                else:
                    retries += 1
                    self._wait_to_retry(error, retries)
        return None

    def _watching_rules(self) -> AbstractContextManager[None]:
        return watching_rules(self.services, partial(self.held.end, _abandoned))

    def _with_safe_search(self, request: Request) -> Request:
        if not request.options.web_search:
            return request
        if self.marks.forbids_search:
            self.held.switch_search_off()
        elif self.services.store.config(self.chat.owner).pause is None:
            # A search is a send that never comes to the gate, so it is not offered in a pause.
            return request
        return replace(request, options=replace(request.options, web_search=False))

    def _notice(self) -> str | None:
        lacks_search = self.fitting.request.options.web_search and self.chat.search_is_off
        notes = [self.fitting.notice, SEARCH_IS_OFF if lacks_search else None]
        return " ".join(filter(None, notes)) or None

    def _measured(self, choice: OfferedModel, request: Request) -> ReplyEnd | None:
        facts = {
            "gen_ai.provider.name": choice.provider.key,
            "gen_ai.request.model": request.model,
            "gen_ai.conversation.id": self.chat.id,
        }
        began = self.held.heard_at = time.monotonic()
        self.first_heard_at, outcome = None, "stopped"
        self.lease.on_tick = self.held.notice_silence
        with tracing.span("chat", request.model, self.chat.trace, facts) as span:
            try:
                if end := self._stream(choice.provider, request):
                    outcome = "ok"
                    span.set_attribute("gen_ai.response.finish_reasons", [end.reason])
                    if end.usage:
                        span.set_attribute("gen_ai.usage.input_tokens", end.usage.input)
                        span.set_attribute("gen_ai.usage.output_tokens", end.usage.output)
                return end
            except ProviderError as error:
                tracing.fail(span, outcome := error.kind)
                raise
            finally:
                self.lease.on_tick, now = None, time.monotonic()
                self.services.tally.count(
                    choice.id, outcome, (self.first_heard_at or now) - began, now - began
                )

    def _stream(self, provider: Provider, request: Request) -> ReplyEnd | None:
        draft, cancel = self.held.draft, self.lease.cancel
        room = self.services.settings.max_reply_chars
        try:
            with self.services.app_context():
                for event in provider.stream(request, cancel):
                    self.held.heard_at = time.monotonic()
                    self.first_heard_at = self.first_heard_at or self.held.heard_at
                    if isinstance(event, ReplyEnd):
                        self.held.reported = event.usage
                        return event
                    if cancel.is_set():
                        break
                    if isinstance(event, TextDelta):
                        draft.text.append(event.text)
                        room -= len(event.text) or 1
                    elif isinstance(event, ReasoningDelta):
                        draft.reasoning.append(event.text)
                        room -= len(event.text) or 1
                    elif isinstance(event, TextWasReasoning):
                        draft = self.held.make_it_reasoning(draft)
                    else:
                        room -= self._note_provider_call(event)
                    if room < 0:
                        limit = f"{self.services.settings.max_reply_chars:,} characters"
                        raise LimitReached(f"The reply passed {limit} (ENVOY_MAX_REPLY_CHARS).")
                    if self.held.activity or self.held.is_silent:
                        self.held.write(self.held.clear_activity)
        except ProviderError:
            if not cancel.is_set():
                raise
        if cancel.is_set():
            return None
        raise ProviderError("ended_early", "The stream ended before the reply did.")

    def _note_provider_call(self, event: ProviderCall) -> int:
        self.held.provider_calls.append({"name": event.name, "arguments": event.arguments})
        if not self.chat.mark and self.marks.distrusts_search:
            self.held.mark(WEB_SEARCH)
        self.held.write(self.held.clear_activity)
        return len(str(self.held.provider_calls[-1]))

    def _wait_to_retry(self, error: ProviderError, retry: int) -> None:
        allowed = self.services.settings.provider_retries
        wait = retry_wait(self.services.settings, error, retry)
        log.info("chat=%s step=%s retries after %s", self.chat.id, self.message.id, error.kind)
        self.held.start_over(f"{advice(error.kind)[0]}. Retrying ({retry} of {allowed})…")
        self.lease.cancel.wait(wait)

    def _complete(self, finish: ReplyEnd) -> None:
        broken_off = finish.reason == "refusal"
        requests = [replace(call, cut_off=True) if broken_off else call for call in finish.calls]
        text = "".join(self.held.draft.text)
        if not requests and unparsed_calls.holds_a_call(text, self.fitting.request):
            self.held.notice = " ".join(filter(None, [self.held.notice, unparsed_calls.NOTICE]))
        if finish.sources and not self.chat.mark and self.marks.distrusts_search:
            self.held.mark(WEB_SEARCH)
        with self._watching_rules():
            source_texts = self.marks.source_texts if self.chat.mark and requests else None
            new_calls = intake.gather_all(self.services, self.chat, requests, source_texts)
        links = self.marks.vouched_links(text) if self.chat.mark else None
        self.held.end(_store_reply, finish, new_calls, links, self.fitting.model_limits)

    def _fail(self, kind: str, error: str) -> None:
        self.held.end(turns.fail_step, kind, error)


def _store_reply(
    tx: ChatTransaction,
    message: Message,
    end: ReplyEnd,
    new_calls: list[intake.NewCall],
    links: list[str] | None,
    model_limits: dict[str, Any] | None,
) -> None:
    tx.chat.model_limits = model_limits
    message.vouched_links, message.sources = links, list(end.sources) or None
    message.stop_reason, message.opaque = end.reason, end.opaque
    for position, new in enumerate(new_calls):
        intake.store(tx, new, message_id=message.id, position=position)
    turns.end_step(tx, message, StepState.DONE)


def _interrupted(tx: ChatTransaction, message: Message) -> None:
    if tx.chat.stopping:
        turns.end_step(tx, message, StepState.STOPPED)
    else:
        turns.repeat_step(tx, message)


def _abandoned(tx: ChatTransaction, message: Message, error: str) -> None:
    """Stopped, not failed: Retry then makes a new step, as this one's thread is still held."""
    message.error_kind, message.error = "setup", error
    turns.end_step(tx, message, StepState.STOPPED)

"""A running step's row and draft. Each write happens only while the step's lease holds."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from sqlalchemy import update

from envoy_flask.chats import turns
from envoy_flask.chats.services import ChatServices
from envoy_flask.chats.turns import ChatTransaction
from envoy_flask.db.tables.chat import Message
from envoy_flask.db.transactions import Superseded
from envoy_flask.errors import Missing
from envoy_flask.jobs.leases import Lease
from envoy_flask.jobs.runner import spawn
from envoy_flask.live.drafts import Draft, Drafts
from envoy_flask.providers.base import ProviderError
from envoy_flask.providers.messages import Usage
from envoy_flask.usage import budgets, charging

SILENCE_SECONDS = 15


class HeldStep:
    def __init__(
        self, services: ChatServices, lease: Lease, claim: ChatTransaction, message: Message
    ) -> None:
        self.services, self.lease, self.chat, self.message = services, lease, claim.chat, message
        self._may_be_capped = claim.config.has_budgets or claim.chat.user_id is None
        self.provider_calls: list[dict[str, Any]] = []
        self.reported: Usage | None = None
        self.free = False
        self.notice: str | None = None
        self.activity: str | None = None
        self.heard_at, self.is_silent = 0.0, False

    @property
    def draft(self) -> Draft:
        assert self.lease.draft
        return self.lease.draft

    def mark(self, cause: str | None) -> None:
        """Mark the chat before the model reads untrusted text, so that later calls are checked."""
        if cause and not self.chat.mark:
            self.write(_set_mark, cause)
            self.chat.mark = cause

    def switch_search_off(self) -> None:
        """Permanent, since later replies can quote a turn even after it is deleted."""
        if not self.chat.search_is_off:
            self.write(_switch_search_off)
            self.chat.search_is_off = True

    def reserve(self, model_id: str, tokens: int) -> None:
        """Check the caps, and note what is about to be spent where other steps will see it."""
        if not self.free:
            charging.warm_up()
        # With no cap, it is soon enough for the estimate to be saved with the draft.
        if self._may_be_capped:
            held = update(Message).filter_by(id=self.message.id, lease_token=self.lease.token)
            with self.services.store.write() as session:
                budgets.check_step(session, self.chat, model_id, self.free)
                if not session.connection().execute(held.values(input_estimate=tokens)).rowcount:
                    raise Superseded
        self.draft.input_estimate = tokens

    def note_cost_of(self, error: ProviderError) -> None:
        self.reported = error.usage
        if not (self.draft.text or self.draft.reasoning or self.provider_calls):
            # A request that was turned away is not billed.
            self.draft.input_estimate = 0

    def start_over(self, activity: str | None) -> None:
        """Drop what a failed attempt wrote, so that no text or call is there twice."""
        failed, self.is_silent = self.draft, False

        def next_attempt(tx: ChatTransaction, message: Message) -> None:
            if message.attempt == failed.attempt:
                self._keep(tx, message, failed)
            open_draft(tx, self.lease, message, self.services.drafts)
            message.activity = activity

        self.write(next_attempt)
        self.provider_calls, self.reported, self.activity = [], None, activity

    def make_it_reasoning(self, draft: Draft) -> Draft:
        """Move the text so far into the reasoning, in a new draft: drafts are append-only."""
        self.write(lambda tx, message: open_draft(tx, self.lease, message, self.services.drafts))
        self.draft.reasoning += [*draft.reasoning, *draft.text]
        self.draft.input_estimate = draft.input_estimate
        return self.draft

    def notice_silence(self) -> None:
        """Runs on the thread that renews leases, so it must not block on a database write."""
        if time.monotonic() - self.heard_at > SILENCE_SECONDS and not self.is_silent:
            self.is_silent = True
            spawn("silence", self._say_that_it_is_silent, self.draft)

    def _say_that_it_is_silent(self, draft: Draft) -> None:
        def write(tx: ChatTransaction, message: Message) -> None:
            if self.is_silent and message.attempt == draft.attempt:
                message.activity = (
                    "The model has shown nothing new for a while. Envoy gives up after "
                    f"{tx.settings.provider_timeout_seconds:g} seconds of silence."
                )
                tx.touch(message)

        with suppress(Superseded, Missing):
            self.write(write)

    def clear_activity(self, tx: ChatTransaction, message: Message) -> None:
        message.activity = self.activity = None
        self.is_silent = False
        message.provider_calls = list(self.provider_calls)
        tx.touch(message)

    def end(self, how: Callable[..., None], *args: Any) -> None:
        self.write(how, *args, keep=True)

    def write(self, write: Callable[..., None], *args: Any, keep: bool = False) -> None:
        """Call `write(tx, message, *args)` if the lease holds. `keep` saves the text first."""

        def while_held(tx: ChatTransaction) -> None:
            message = tx.message(self.message.id)
            if message is None or not self.lease.holds(message):
                raise Superseded
            if keep:
                self._keep(tx, message, self.draft)
            write(tx, message, *args)

        self.services.retrying(self.chat.id, while_held)

    def _keep(self, tx: ChatTransaction, message: Message, draft: Draft) -> None:
        for name, value in draft.columns().items():
            setattr(message, name, value)
        message.provider_calls, message.notice = list(self.provider_calls), self.notice
        turns.charge(tx, message, self.reported, free=self.free)


def open_draft(tx: ChatTransaction, lease: Lease, message: Message, drafts: Drafts) -> None:
    turns.start_over(tx, message)
    lease.draft = Draft(message.chat_id, message.id, message.attempt)
    drafts[message.chat_id] = lease.draft


def _switch_search_off(tx: ChatTransaction, message: Message) -> None:
    tx.chat.search_is_off = True


def _set_mark(tx: ChatTransaction, message: Message, cause: str) -> None:
    tx.chat.mark = tx.chat.mark or cause
    message.vouched_links = []
    tx.touch(message)

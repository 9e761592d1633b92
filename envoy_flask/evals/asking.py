"""A replay's requests to its model: fitted, retried and charged as a chat's are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy.orm import Session

from envoy_flask.catalog.providers.offered import OfferedModel
from envoy_flask.chats.fitting import Fitting, retry_wait
from envoy_flask.chats.history import History
from envoy_flask.chats.services import ChatServices
from envoy_flask.db.tables.chat import Chat
from envoy_flask.errors import LimitReached
from envoy_flask.providers.base import Cancel, ProviderError
from envoy_flask.providers.messages import (
    Message,
    ReasoningDelta,
    ReplyEnd,
    Request,
    TextDelta,
    TextWasReasoning,
    Usage,
)
from envoy_flask.providers.window import estimate_text_tokens, estimate_tokens
from envoy_flask.usage import budgets, charging


class Cancelled(Exception):
    """The replay was stopped, or this process is ending."""


class Meter:
    """Counts one attempt's tokens against the caps of `payer`'s person."""

    def __init__(self, services: ChatServices, payer: Chat) -> None:
        self.services, self.payer = services, payer
        self.tokens = 0
        self.cost: float | None = 0.0

    def reserve(self, session: Session, choice: OfferedModel, tokens: int) -> None:
        budgets.check_step(session, self.payer, choice.id, choice.model.demo)

    def charge(
        self, session: Session, model: str, usage: Usage, *, estimated: bool, free: bool
    ) -> None:
        if usage.input or usage.output:
            usage, cost = charging.charge_day(
                session, self.payer, model, usage, estimated=estimated, free=free
            )
            self.tokens += usage.input + usage.output
            self.cost = None if cost is None or self.cost is None else self.cost + cost


@dataclass(frozen=True)
class _Played(History):
    played: tuple[Message, ...] = ()

    def messages(self) -> tuple[Message, ...]:
        return self.played


class Asker:
    def __init__(self, choice: OfferedModel, meter: Meter, cancel: Cancel) -> None:
        self._choice, self._meter, self._cancel = choice, meter, cancel
        self._services = meter.services
        self._model_limits: dict[str, Any] | None = None

    def ask(self, bare: Request, messages: Sequence[Message]) -> tuple[str, ReplyEnd]:
        # The provider's search is a tool too, and one whose results cannot be recorded.
        bare = replace(bare, options=replace(bare.options, web_search=False))
        history = _Played((), {}, {}, {}, played=tuple(messages))
        fitting, retries = Fitting(self._choice, bare, lambda _: history, self._model_limits), 0
        while not self._cancel.is_set():
            try:
                text, end = self._charged(fitting.request)
                if not fitting.adjust_to_usage(end.usage):
                    self._model_limits = fitting.model_limits
                    return text, end
            except ProviderError as error:
                if not self._cancel.is_set() and not fitting.adjust(error):
                    retries += 1
                    self._cancel.wait(retry_wait(self._services.settings, error, retries))
        raise Cancelled

    def _charged(self, request: Request) -> tuple[str, ReplyEnd]:
        choice, store, read = self._choice, self._services.store, estimate_tokens(request)
        if not choice.model.demo:
            charging.warm_up()
        with store.write() as session:
            self._meter.reserve(session, choice, read)
        written: list[str] = []
        reported = None
        try:
            text, end = self._stream(request, written)
            reported = end.usage
            return text, end
        except ProviderError as error:
            reported = error.usage
            if not (written or self._cancel.is_set()):
                # A request that was turned away is not billed.
                read = 0
            raise
        finally:
            usage = reported or Usage(read, estimate_text_tokens("".join(written)) if read else 0)
            with store.write() as session:
                self._meter.charge(
                    session, choice.id, usage, estimated=not reported, free=choice.model.demo
                )

    def _stream(self, request: Request, written: list[str]) -> tuple[str, ReplyEnd]:
        text: list[str] = []
        room = limit = request.max_reply_characters
        with self._services.app_context():
            for event in self._choice.provider.stream(request, self._cancel):
                if isinstance(event, ReplyEnd):
                    return "".join(text), event
                if self._cancel.is_set():
                    break
                if isinstance(event, TextDelta):
                    text.append(event.text)
                elif isinstance(event, TextWasReasoning):
                    text.clear()
                if isinstance(event, TextDelta | ReasoningDelta):
                    written.append(event.text)
                    room -= len(event.text)
                if room < 0:
                    raise LimitReached(
                        f"The reply passed {limit:,} characters (ENVOY_MAX_REPLY_CHARS)."
                    )
        raise ProviderError("ended_early", "The stream ended before the reply did.")

"""A chat's latest turn as a series of events, for programs.

Events are worked out from rows and drafts, so a reader can join late or in another process.
"""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count

from sqlalchemy import func, select
from sqlalchemy.orm import selectinload

from envoy_flask import events
from envoy_flask.db.store import Store
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.db.transactions import Topic
from envoy_flask.errors import Missing
from envoy_flask.events import TurnEvent
from envoy_flask.live.bus import Bus
from envoy_flask.live.call_views import call_info, file_links
from envoy_flask.live.drafts import Draft, Drafts
from envoy_flask.text import storable

_FRAME_SECONDS = 0.05
_POLL_SECONDS = 0.5
_PATIENCE_SECONDS = 1
_WRITTEN = (Message.chat_id == Chat.id) & (Message.status == "running")
_EXTENTS = select(
    Chat.id, Chat.revision, func.length(Message.text), func.length(Message.reasoning)
).outerjoin(Message, _WRITTEN)


class News(threading.Event):
    """Set when the rows may have changed. `woken` is set then too, and when a draft has grown."""

    def __init__(self) -> None:
        super().__init__()
        self.woken = threading.Event()

    def set(self) -> None:
        super().set()
        self.woken.set()


@dataclass
class _Emitted:
    """How much of one attempt at a step has been emitted as events."""

    attempt: int
    text: int = 0
    reasoning: int = 0
    provider_calls: int = 0
    finished: bool = False
    error: bool = False


class TurnReader:
    """Remembers what it has emitted, so that a second `follow` continues from there."""

    def __init__(self, turn_readers: "TurnReaders", chat_id: str, after: int = 0) -> None:
        self.chat_id = chat_id
        self.changed = News()
        self._turn_readers = turn_readers
        self._after = after
        self._steps: dict[int, _Emitted] = {}
        self._calls: dict[str, tuple[object, ...]] = {}

    def follow(self) -> Generator[TurnEvent | None, None, None]:
        """Ends with `Finish`. Gives None about once a second, so that the caller can give up."""
        with self._turn_readers.listening(self.chat_id, self.changed):
            while True:
                self.changed.clear()
                chat, steps = self._read()
                for step in steps:
                    yield from self._of_step(step)
                if chat.state != "responding":
                    yield events.Finish(state=chat.state, revision=chat.revision)
                    return
                yield None
                while not self.changed.is_set():
                    if not self.changed.woken.wait(_PATIENCE_SECONDS):
                        yield None
                    self.changed.woken.clear()
                    if steps and steps[-1].status == "running" and not self.changed.is_set():
                        yield from self._of_writing(steps[-1])

    def _read(self) -> tuple[Chat, list[Message]]:
        of_chat = Message.chat_id == self.chat_id
        latest_turn = select(func.max(Message.turn)).where(of_chat).scalar_subquery()
        steps = select(Message).where(of_chat, Message.role == "assistant")
        # Once it has begun, a reader also sees out its turn if another has started since.
        since = Message.id >= max(self._steps) if self._steps else Message.turn == latest_turn
        with_calls = selectinload(Message.calls).selectinload(Call.files)
        steps = steps.where(since).order_by(Message.id).options(with_calls)
        with self._turn_readers.store.read() as session:
            chat = session.get(Chat, self.chat_id)
            if chat is None:
                raise Missing("The chat has been deleted.")
            return chat, list(session.scalars(steps))

    def _of_step(self, step: Message) -> Iterator[TurnEvent]:
        if step.status == "queued":
            return
        if step.status == "running" or step.revision > self._after:
            yield from self._of_message(step)
        for call in step.calls:
            if call.revision > self._after:
                yield from self._of_call(call)
        emitted = self._steps.get(step.id)
        if step.error and emitted and not emitted.error:
            emitted.error = True
            yield events.Error(step=step.id, kind=step.error_kind or "error", error=step.error)

    def _of_message(self, step: Message) -> Iterator[TurnEvent]:
        if step.id not in self._steps or self._steps[step.id].attempt != step.attempt:
            self._steps[step.id] = _Emitted(step.attempt)
            yield events.StepStart(step=step.id, model=step.model or "")
        emitted = self._steps[step.id]
        for ran in step.provider_calls[emitted.provider_calls :]:
            emitted.provider_calls += 1
            yield events.ProviderCallUpdate(
                step=step.id, name=ran["name"], arguments=ran["arguments"]
            )
        yield from self._of_writing(step)
        if not step.is_open and not self._steps[step.id].finished:
            self._steps[step.id].finished = True
            reason = step.stop_reason if step.status == "done" else step.status
            yield events.StepFinish(step=step.id, reason=reason or "stop", usage=step.usage)

    def _of_writing(self, step: Message) -> Iterator[TurnEvent]:
        emitted, draft = self._steps[step.id], self._turn_readers.drafts.get(self.chat_id)
        text, reasoning = step.text, step.reasoning
        if draft and draft.continues(step):
            text, reasoning = "".join(draft.text), "".join(draft.reasoning)
        if new := reasoning[emitted.reasoning :]:
            emitted.reasoning += len(new)
            yield events.Reasoning(step=step.id, text=storable(new))
        if new := text[emitted.text :]:
            emitted.text += len(new)
            yield events.Text(step=step.id, text=storable(new))

    def _of_call(self, call: Call) -> Iterator[TurnEvent]:
        before, step = self._calls.get(call.id), call.message_id or 0
        now = self._calls[call.id] = (
            call.status,
            call.arguments_revision,
            len(call.awaited),
            call.dialogue.needs,
        )
        if now != before:
            if before is None or not call.is_settled:
                yield events.CallUpdate(step=step, call=call_info(call))
            if call.is_settled:
                files = file_links(call, self._turn_readers.link)
                yield events.CallResult(
                    step=step, call=call_info(call), result=call.output.result, files=files
                )


class TurnReaders:
    """Wakes this process's readers. One thread watches for all, so an idle one costs nothing."""

    def __init__(self, store: Store, bus: Bus, drafts: Drafts, link: Callable[[str], str]) -> None:
        self.store, self.drafts, self.link = store, drafts, link
        self._listeners: dict[str, frozenset[News]] = {}
        self._lock = threading.Lock()
        self._is_watching = False
        bus.listen(self._hear)

    def chat_ids(self) -> set[str]:
        return set(self._listeners.copy())

    @contextmanager
    def listening(self, caller_id: str, changed: News | None = None) -> Iterator[News]:
        """Gives an event that is set whenever the caller may have changed."""
        news = changed or News()
        with self._lock:
            self._listeners[caller_id] = self._listeners.get(caller_id, frozenset()) | {news}
            if not self._is_watching:
                self._is_watching = True
                threading.Thread(target=self._watch, name="envoy-turn-readers", daemon=True).start()
        try:
            yield news
        finally:
            with self._lock:
                self._listeners[caller_id] -= {news}
                if not self._listeners[caller_id]:
                    del self._listeners[caller_id]

    def _hear(self, topic: Topic, key: str) -> None:
        for news in self._listeners.get(key, ()) if topic == "chat" else ():
            news.set()

    def _watch(self) -> None:
        grown: dict[str, object] = {}
        stored: dict[str, object] = {}
        for tick in count(1):
            time.sleep(_FRAME_SECONDS)
            with self._lock:
                if not (listeners := self._listeners.copy()):
                    self._is_watching = False
                    return
            before, grown = grown, {key: _extent(self.drafts.get(key)) for key in listeners}
            for key in (key for key in listeners if grown[key] != before.get(key)):
                for news in listeners[key]:
                    news.woken.set()
            if tick % round(_POLL_SECONDS / _FRAME_SECONDS) == 0:
                before, stored = stored, self._stored(list(listeners))
                for key in listeners:
                    if key not in stored or stored[key] != before.get(key):
                        self._hear("chat", key)

    def _stored(self, chat_ids: list[str]) -> dict[str, object]:
        """Empty if it cannot be read, so that each reader meets the error for itself."""
        with suppress(Exception), self.store.peek() as session:
            return {row[0]: row for row in session.execute(_EXTENTS.where(Chat.id.in_(chat_ids)))}
        return {}


def _extent(draft: Draft | None) -> object:
    return draft and (draft.message_id, draft.attempt, len(draft.text), len(draft.reasoning))

"""Copying drafts from the worker that writes them to the web processes that show them.

An update says where in the text it begins, so a web process can tell that it has missed one. It
then asks for the whole draft, and shows what the database has until that comes.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from envoy_flask.live.drafts import Cursor, Draft, Drafts

REMINDER_SECONDS = 1.0
"""An unchanged draft is announced this often, so that a lost last update is noticed."""
FORGET_SECONDS = 3 * REMINDER_SECONDS


class DraftUpdate(NamedTuple):
    chat_id: str
    message_id: int
    attempt: int
    text_at: int
    text: str
    reasoning_at: int
    reasoning: str


@dataclass
class _Sent:
    draft: Draft
    text: Cursor = field(default_factory=Cursor)
    reasoning: Cursor = field(default_factory=Cursor)
    at: float = float("-inf")


class DraftPublisher:
    """Runs in a worker, and turns its drafts into updates to publish."""

    def __init__(self, drafts: Drafts) -> None:
        self._drafts = drafts
        self._sent: dict[str, _Sent] = {}
        self._wanted: set[str] = set()

    def start_over(self, chat_ids: Iterable[str]) -> None:
        self._wanted.update(chat_id for chat_id in chat_ids if chat_id in self._drafts)

    def news(self, now: float) -> list[DraftUpdate]:
        while self._wanted:
            self._sent.pop(self._wanted.pop(), None)
        before, self._sent = self._sent, {}
        pieces = []
        for chat_id, draft in self._drafts.copy().items():
            sent = before.get(chat_id)
            if sent is None or sent.draft is not draft:
                sent = _Sent(draft)
            self._sent[chat_id] = sent
            text, reasoning = sent.text.advance(draft.text), sent.reasoning.advance(draft.reasoning)
            if text[1] or reasoning[1] or now - sent.at >= REMINDER_SECONDS:
                sent.at = now
                pieces.append(
                    DraftUpdate(chat_id, draft.message_id, draft.attempt, *text, *reasoning)
                )
        return pieces


@dataclass
class _Copy:
    draft: Draft
    heard_at: float
    text_length: int = 0
    reasoning_length: int = 0
    asked_at: float = float("-inf")


class DraftSubscriber:
    """Runs in a web process, and rebuilds drafts. `drafts` holds only those with no gap."""

    def __init__(self, drafts: Drafts) -> None:
        self._drafts = drafts
        self._copies: dict[str, _Copy] = {}

    def take(self, pieces: Iterable[DraftUpdate], now: float) -> list[str]:
        """Returns the chats whose drafts have to be sent again from the beginning."""
        missed = []
        for update in pieces:
            copy = self._copy_for(update, now)
            if copy is None:
                continue
            copy.heard_at = now
            if update.text_at <= copy.text_length and update.reasoning_at <= copy.reasoning_length:
                _extend(copy, update)
                self._drafts[update.chat_id] = copy.draft
            else:
                self._drafts.pop(update.chat_id, None)
                if now - copy.asked_at >= REMINDER_SECONDS:
                    copy.asked_at = now
                    missed.append(update.chat_id)
        return missed

    def forget_silent(self, now: float) -> None:
        """Drop drafts with no recent update: the step has ended, or its worker has died."""
        for chat_id, copy in self._copies.copy().items():
            if now - copy.heard_at >= FORGET_SECONDS:
                del self._copies[chat_id]
                self._drafts.pop(chat_id, None)

    def _copy_for(self, update: DraftUpdate, now: float) -> _Copy | None:
        """None for an update of an earlier attempt, as from a worker that was paused."""
        copy = self._copies.get(update.chat_id)
        known = (copy.draft.message_id, copy.draft.attempt) if copy else (0, 0)
        heard = (update.message_id, update.attempt)
        if heard > known:
            draft = Draft(update.chat_id, *heard, is_relayed=True)
            copy = self._copies[update.chat_id] = _Copy(draft, now)
        return None if heard < known else copy


def _extend(copy: _Copy, update: DraftUpdate) -> None:
    if text := update.text[copy.text_length - update.text_at :]:
        copy.draft.text.append(text)
        copy.text_length += len(text)
    if reasoning := update.reasoning[copy.reasoning_length - update.reasoning_at :]:
        copy.draft.reasoning.append(reasoning)
        copy.reasoning_length += len(reasoning)

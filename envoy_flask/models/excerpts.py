"""The passages that show why a search found a chat."""

import re
from collections.abc import Sequence

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from envoy_flask.models.chat import Chat, Message
from envoy_flask.models.listing import contains

_BEFORE, _LENGTH = 60, 220


def excerpts(session: Session, chats: Sequence[Chat], search: str) -> dict[str, str]:
    """By chat id, from the first message that has one of the words. One query for all."""
    if not chats or not search.split():
        return {}
    has_word = or_(*(contains(session, Message.text, word) for word in set(search.split())))
    firsts = (
        select(func.min(Message.id))
        .where(Message.chat_id.in_([chat.id for chat in chats]), has_word)
        .group_by(Message.chat_id)
    )
    found = session.execute(select(Message.chat_id, Message.text).where(Message.id.in_(firsts)))
    return {chat_id: _around(" ".join(text.split()), search) for chat_id, text in found}


def split_at_words(text: str, search: str) -> list[str]:
    """Every second piece is a word of the search."""
    return _pattern(search).split(text) if search.split() else [text]


def _around(text: str, search: str) -> str:
    found = _pattern(search).search(text)
    start = max(0, found.start() - _BEFORE) if found else 0
    if start and found:
        start = text.find(" ", start, found.start()) + 1 or start
    end = start + _LENGTH
    return f"{'…' if start else ''}{text[start:end]}{'…' if end < len(text) else ''}"


def _pattern(search: str) -> re.Pattern[str]:
    longest_first = sorted(search.split(), key=len, reverse=True)
    return re.compile(f"({'|'.join(map(re.escape, longest_first))})", re.IGNORECASE)

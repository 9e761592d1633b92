"""A person's chats by last activity, a page at a time, and searched."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, exists, func, literal, or_, select, tuple_
from sqlalchemy.orm import InstrumentedAttribute, Session

from envoy_flask.db.tables.base import AnyText, UtcTime
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.errors import BadInput
from envoy_flask.person import Person

_SEARCH_CHARS = 200
_CURSOR_TIME = "%Y%m%d%H%M%S%f"


@dataclass(frozen=True)
class ChatPage:
    chats: list[Chat]
    next: str | None
    """Give it as `before` to get the following page."""


def list_chats(
    session: Session, person: Person, search: str = "", before: str = "", limit: int = 50
) -> ChatPage:
    """A chat matches if each word of `search` is in its title or in one of its messages."""
    if len(search) > _SEARCH_CHARS:
        raise BadInput(f"A search can have {_SEARCH_CHARS} characters.", field="q")
    query = select(Chat).where(Chat.of(person)).order_by(Chat.active_at.desc(), Chat.id.desc())
    for word in dict.fromkeys(search.split()):
        said = exists().where(Message.chat_id == Chat.id, contains(session, Message.text, word))
        query = query.where(or_(contains(session, Chat.title, word), said))
    if before:
        query = query.where(tuple_(Chat.active_at, Chat.id) < _place_of(before))
    found = list(session.scalars(query.limit(limit + 1)))
    if len(found) <= limit:
        return ChatPage(found, None)
    last = found[limit - 1]
    return ChatPage(found[:limit], f"{last.active_at:{_CURSOR_TIME}}-{last.id}")


def contains(
    session: Session, column: InstrumentedAttribute[str], word: str
) -> ColumnElement[bool]:
    """In any case, with `%` and `_` as themselves."""
    if session.get_bind().dialect.name == "sqlite" and not word.isascii():
        # SQLite's own LIKE knows the case of ASCII only.
        folded = func.envoy_casefold(column, type_=AnyText)
        return folded.contains(word.casefold(), autoescape=True)
    return column.icontains(word, autoescape=True)


def _place_of(cursor: str) -> ColumnElement[tuple[datetime, str]]:
    moment, _, chat_id = cursor.partition("-")
    try:
        active_at = datetime.strptime(moment, _CURSOR_TIME).replace(tzinfo=UTC)
    except ValueError:
        raise BadInput("`before` must be the `next` of an earlier page.", field="before") from None
    return tuple_(literal(active_at, UtcTime), literal(chat_id, AnyText))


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

"""A person's chats by last activity, a page at a time, and searched."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from markupsafe import Markup
from sqlalchemy import ColumnElement, exists, func, literal, or_, select, tuple_
from sqlalchemy.orm import InstrumentedAttribute, Session

from envoy_flask.db.tables.attachment import Attachment
from envoy_flask.db.tables.base import AnyText, UtcTime
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.errors import BadInput
from envoy_flask.live.markdown import render_markdown
from envoy_flask.person import Person

_SEARCH_CHARS = 200
_TERM = re.compile(r'(?<!\S)["“„«]([^"“”«»]*)["”“»]|(\S+)')
_CURSOR_TIME = "%Y%m%d%H%M%S%f"


@dataclass(frozen=True)
class ChatPage:
    chats: list[Chat]
    next: str | None
    """Give it as `before` to get the following page."""


def list_chats(
    session: Session, person: Person, search: str = "", before: str = "", limit: int = 50
) -> ChatPage:
    """A chat matches if each term of `search` is in its title, a message or a file's name."""
    if len(search) > _SEARCH_CHARS:
        raise BadInput(f"A search can have {_SEARCH_CHARS} characters.", field="q")
    query = select(Chat).where(Chat.of(person)).order_by(Chat.active_at.desc(), Chat.id.desc())
    for word in _terms(search):
        said = exists().where(Message.chat_id == Chat.id, contains(session, Message.text, word))
        attached = exists().where(
            Attachment.chat_id == Chat.id, contains(session, Attachment.name, word)
        )
        query = query.where(or_(contains(session, Chat.title, word), said, attached))
    if before:
        query = query.where(tuple_(Chat.active_at, Chat.id) < _place_of(before))
    found = list(session.scalars(query.limit(limit + 1)))
    if len(found) <= limit:
        return ChatPage(found, None)
    last = found[limit - 1]
    return ChatPage(found[:limit], f"{last.active_at:{_CURSOR_TIME}}-{last.id}")


def _terms(search: str) -> list[str]:
    """Its words, and its phrases in quotes. A quote that is never closed is left out."""
    found = (phrase or word.lstrip('"“„«') for phrase, word in _TERM.findall(search))
    terms = dict.fromkeys(" ".join(term.split()) for term in found if term.strip())
    return list(terms) or search.split()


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


_BEFORE, _LENGTH, _RENDERED = 60, 220, 1000
_BETWEEN_WORDS = re.compile(r'<div class="code-bar">.*?</div>|</(?:p|li|td|th|h3|div)>|<br>')


@dataclass(frozen=True)
class Excerpt:
    message_id: int
    text: str


def excerpts(session: Session, chats: Sequence[Chat], search: str) -> dict[str, Excerpt]:
    """By chat id, from the first message that has one of the words, or else from a file's name."""
    if not chats or not search.split():
        return {}
    ids, words = [chat.id for chat in chats], _terms(search)

    def has_word(column: InstrumentedAttribute[str]) -> ColumnElement[bool]:
        return or_(*(contains(session, column, word) for word in words))

    matching = select(func.min(Message.id)).where(Message.chat_id.in_(ids), has_word(Message.text))
    said = select(Message.chat_id, Message.id, Message.role, Message.text).where(
        Message.id.in_(matching.group_by(Message.chat_id))
    )
    message_id = func.coalesce(Attachment.message_id, Call.message_id)
    files = (
        select(Attachment.chat_id, message_id, Attachment.name)
        .outerjoin(Call, Call.id == Attachment.call_id)
        .where(Attachment.chat_id.in_(ids), has_word(Attachment.name))
    )
    found = {str(chat_id): Excerpt(id or 0, name) for chat_id, id, name in session.execute(files)}
    for chat_id, id, role, text in session.execute(said):
        plain = text if role == "user" else _without_markdown(text, search)
        found[chat_id] = Excerpt(id, _around(" ".join(plain.split()), search))
    return found


def _without_markdown(text: str, search: str) -> str:
    match = _pattern(search).search(text)
    near = max(match.start() - _RENDERED if match else 0, 0)
    start = text.rfind("\n", near - _RENDERED, near) + 1 or near if near > _RENDERED else 0
    html = render_markdown(text[start : near + 2 * _RENDERED])
    return Markup(_BETWEEN_WORDS.sub(" ", html)).striptags()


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
    longest_first = sorted(_terms(search), key=len, reverse=True)
    return re.compile(f"({'|'.join(map(re.escape, longest_first))})", re.IGNORECASE)

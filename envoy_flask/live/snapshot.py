"""What a page needs from the database, read at one moment and in a fixed number of queries."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, case, func, or_, select
from sqlalchemy.orm import Session

from envoy_flask.models.call import Call
from envoy_flask.models.chat import Chat, Message
from envoy_flask.models.transcript import messages_of

PAGE_SIZE = 60


@dataclass(frozen=True)
class Totals:
    tokens: int
    cost: float | None
    unpriced: int
    estimated: int


@dataclass(frozen=True)
class Snapshot:
    chat: Chat
    messages: Sequence[Message]
    totals: Totals
    whole: bool
    """The messages are a page of the chat, not only those that changed."""
    has_earlier: bool = False


def read_page(db: Session, chat: Chat, before: int | None = None) -> Snapshot:
    messages = _newest(db, chat, *([] if before is None else [Message.id < before]))
    has_earlier = len(messages) > PAGE_SIZE
    return Snapshot(chat, messages[-PAGE_SIZE:], _totals(db, chat), True, has_earlier)


def read_changes(db: Session, chat: Chat, since: int | None) -> Snapshot:
    """The messages changed after revision `since`, and always the one being written."""
    if since is None or not chat.cleared_revision <= since <= chat.revision:
        return read_page(db, chat)
    changed = select(Message.id).where(Message.chat_id == chat.id, Message.revision > since)
    by_call = select(Call.message_id).where(Call.chat_id == chat.id, Call.revision > since)
    last = select(func.max(Message.id)).where(Message.chat_id == chat.id).scalar_subquery()
    is_open = (Message.id == last) & Message.status.in_(("queued", "running"))
    messages = _newest(db, chat, or_(Message.id.in_(changed.union(by_call)), is_open))
    if len(messages) > PAGE_SIZE:
        return read_page(db, chat)
    return Snapshot(chat, messages, _totals(db, chat), whole=False)


def _newest(db: Session, chat: Chat, *conditions: ColumnElement[bool]) -> Sequence[Message]:
    """One more than a page, so that the caller can tell that there are more."""
    newest_first = messages_of(chat.id).order_by(None).order_by(Message.id.desc())
    return db.scalars(newest_first.where(*conditions).limit(PAGE_SIZE + 1)).all()[::-1]


def _totals(db: Session, chat: Chat) -> Totals:
    sums = select(
        func.coalesce(func.sum(Message.input_tokens + Message.output_tokens), 0),
        func.sum(Message.cost),
        func.count() - func.count(Message.cost),
        func.count(case((Message.usage_estimated, 1))),
    ).where(Message.chat_id == chat.id, Message.input_tokens.is_not(None))
    return Totals(*db.execute(sums).one())

"""What a page needs from the database, read at one moment and in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Integer, Select, bindparam, case, exists, func, or_, select, union
from sqlalchemy.orm import Session, selectinload
from sqlalchemy.orm.attributes import set_committed_value

from envoy_flask.db.tables.attachment import Attachment
from envoy_flask.db.tables.base import AnyText
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Chat, Message

PAGE_SIZE = 60
# Of a page around one message, most is what follows it, since that holds its answer.
_FOLLOWING = 50

# These run several times a turn, and building one costs more than running it.
_CHAT, _SINCE = bindparam("chat", type_=AnyText), bindparam("since", type_=Integer)
_HAS_CALLS = exists().where(Call.message_id == Message.id)
_HAS_FILES = exists().where(Attachment.message_id == Message.id)
_NEWEST = (
    select(Message, _HAS_CALLS, _HAS_FILES)
    .where(Message.chat_id == _CHAT)
    .order_by(Message.id.desc())
    .limit(bindparam("limit"))
)
_HOLDERS: Any = bindparam("holders", expanding=True)
_CALLS = (
    select(Call)
    .where(Call.message_id.in_(_HOLDERS))
    .order_by(Call.position)
    .options(selectinload(Call.files))
)
_FILES = select(Attachment).where(Attachment.message_id.in_(_HOLDERS)).order_by(Attachment.position)
_LAST = select(func.max(Message.id)).where(Message.chat_id == _CHAT).correlate(None)
_CHANGED = _NEWEST.where(
    Message.id.in_(
        union(
            select(Message.id).where(Message.chat_id == _CHAT, Message.revision > _SINCE),
            select(Call.message_id).where(Call.chat_id == _CHAT, Call.revision > _SINCE),
            select(Message.id).where(
                Message.id == _LAST.scalar_subquery(),
                or_(Message.status == "queued", Message.status == "running"),
            ),
        )
    )
)
_TOTALS = select(
    func.coalesce(func.sum(Message.input_tokens + Message.output_tokens), 0),
    func.sum(Message.cost),
    func.count() - func.count(Message.cost),
    func.count(case((Message.usage_estimated, 1))),
).where(Message.chat_id == _CHAT, Message.input_tokens.is_not(None))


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
    """True if `messages` is a full page of the chat, and not only those that changed."""
    has_earlier: bool = False
    is_latest: bool = True


def read_page(db: Session, chat: Chat, before: int | None = None) -> Snapshot:
    messages = _read(db, _NEWEST.where(Message.id < before) if before else _NEWEST, chat)
    has_earlier = len(messages) > PAGE_SIZE
    return Snapshot(chat, messages[-PAGE_SIZE:], _totals(db, chat), True, has_earlier, not before)


def read_around(db: Session, chat: Chat, message_id: int) -> Snapshot:
    """A page that holds this message and what follows it: the latest, if that one does."""
    onwards = select(Message.id).where(chat.shown_messages, Message.id >= message_id)
    ids = db.scalars(onwards.order_by(Message.id).limit(PAGE_SIZE + 1)).all()
    return read_page(db, chat, ids[_FOLLOWING] if len(ids) > PAGE_SIZE else None)


def read_changes(db: Session, chat: Chat, since: int | None) -> Snapshot:
    """The messages changed after revision `since`, and always the one being written."""
    if since is None or not chat.cleared_revision <= since <= chat.revision:
        return read_page(db, chat)
    messages = _read(db, _CHANGED, chat, since=since)
    if len(messages) > PAGE_SIZE:
        return read_page(db, chat)
    return Snapshot(chat, messages, _totals(db, chat), whole=False)


def _read(
    db: Session, query: Select[Message, bool, bool], chat: Chat, **values: int
) -> list[Message]:
    """Oldest first. One more than a page, so that the caller can tell that there are more."""
    query = query.where(chat.shown_messages) if chat.is_run_only else query
    rows = db.execute(query, {"chat": chat.id, "limit": PAGE_SIZE + 1, **values}).all()
    messages = [message for message, _, _ in reversed(rows)]
    _attach(db, messages, "calls", _CALLS, [each.id for each, has_calls, _ in rows if has_calls])
    _attach(db, messages, "attachments", _FILES, [each.id for each, _, has in rows if has])
    return messages


def _attach(
    db: Session, messages: list[Message], name: str, query: Select[Any], holders: list[int]
) -> None:
    """Load a relationship. Most messages have nothing in it, and those cost no query."""
    parts = defaultdict(list)
    for part in db.scalars(query, {"holders": holders}) if holders else ():
        parts[part.message_id].append(part)
    for message in messages:
        set_committed_value(message, name, parts[message.id])


def _totals(db: Session, chat: Chat) -> Totals:
    query = _TOTALS.where(chat.shown_messages) if chat.is_run_only else _TOTALS
    return Totals(*db.connection().execute(query, {"chat": chat.id}).one())

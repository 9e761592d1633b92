"""Reading a chat's messages with their calls and files, and erasing them."""

from sqlalchemy import ColumnElement, Select, delete, select
from sqlalchemy.orm import Session, selectinload

from envoy_flask.calls.direct import erase_calls
from envoy_flask.db.tables.attachment import Attachment, erase_attachments
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Chat, Message, Share
from envoy_flask.db.tables.feedback import Feedback
from envoy_flask.db.tables.grant import Grant


def messages_of(chat_id: str) -> Select[Message]:
    """Oldest first, with calls, decisions and files, in a fixed number of queries."""
    return (
        select(Message)
        .where(Message.chat_id == chat_id)
        .order_by(Message.id)
        .options(
            selectinload(Message.calls).selectinload(Call.files),
            selectinload(Message.attachments),
        )
    )


def last_message(session: Session, chat_id: str) -> Message | None:
    newest = select(Message).filter_by(chat_id=chat_id).order_by(Message.id.desc())
    return session.scalar(newest.limit(1))


def erase_messages(session: Session, which: ColumnElement[bool]) -> None:
    """Ledger and usage rows stay."""
    messages = select(Message.id).where(which)
    erase_calls(session, Call.message_id.in_(messages))
    erase_attachments(session, Attachment.message_id.in_(messages))
    session.execute(delete(Message).where(which).execution_options(synchronize_session=False))


def erase_chat(session: Session, chat_id: str) -> None:
    """The chat must be locked and idle, or a call would be left without its outcome."""
    erase_messages(session, Message.chat_id == chat_id)
    session.execute(delete(Grant).where(Grant.caller_id == chat_id))
    session.execute(delete(Feedback).where(Feedback.chat_id == chat_id))
    session.execute(delete(Share).where(Share.chat_id == chat_id))
    session.execute(delete(Chat).where(Chat.id == chat_id))

"""Taking a forgotten person's words out of the copies that colleagues made of their chats."""

from contextlib import suppress

from sqlalchemy import and_, delete, select, union, update

from envoy_flask.chats import commands, stopping
from envoy_flask.chats.services import ChatServices
from envoy_flask.chats.transcript import erase_messages, last_message
from envoy_flask.chats.turns import ChatTransaction
from envoy_flask.db.seal import chain
from envoy_flask.db.tables.attachment import Attachment, erase_attachments
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.db.tables.feedback import Excerpt, Feedback, SharedMessage
from envoy_flask.db.tables.ledger import LedgerEntry, LedgerValue
from envoy_flask.errors import Conflict, Missing

REMOVED = "This message was removed when its author was forgotten."


def leave_copies(services: ChatServices, user_id: str) -> None:
    """Keep what colleagues added. Raises `Conflict` while a copied step is unfinished."""
    copies = union(
        select(Message.chat_id).where(Message.copied_from == user_id),
        select(Chat.id).where(Chat.titled_by == user_id),
        select(Chat.id).where(Chat.instructed_by == user_id),
    )
    with services.store.read() as session:
        chat_ids = session.scalars(copies).all()
    for chat_id in chat_ids:
        with suppress(Missing):
            if _leave(services, chat_id, user_id):
                continue
            stopping.stop(services, None, chat_id)
            if not _leave(services, chat_id, user_id):
                raise Conflict(
                    f"A call is still running in chat {chat_id}, a copy of one of theirs, so "
                    "they are only partly forgotten. Try again once it has ended."
                )


def _leave(services: ChatServices, chat_id: str, user_id: str) -> bool:
    with services.locked(chat_id) as tx:
        last = last_message(tx.session, chat_id)
        # Retry can queue a copied step again.
        if last and last.copied_from == user_id and tx.chat.state != "idle":
            return False
        with commands.retitling(tx):
            _remove_messages(tx, user_id)
        _leave_ratings(tx, user_id)
        if tx.chat.titled_by == user_id:
            tx.chat.title, tx.chat.titled_by = "Copy of a removed chat", None
        if tx.chat.instructed_by == user_id:
            tx.chat.instructions, tx.chat.instructed_by = "", None
        tx.chat.cleared_revision = tx.chat.revision
    return True


def _leave_ratings(tx: ChatTransaction, user_id: str) -> None:
    """A colleague's rating holds the copied messages once more."""

    def without_them(excerpt: Excerpt) -> Excerpt:
        kept = tuple(
            SharedMessage(each.turn, "user", REMOVED) if each.copied_from == user_id else each
            for each in excerpt.messages
            if each.copied_from != user_id or each.role == "user"
        )
        return Excerpt(kept, "" if tx.chat.instructed_by == user_id else excerpt.instructions)

    for row in tx.session.scalars(select(Feedback).filter_by(chat_id=tx.chat.id)).all():
        row.earlier, row.rated = without_them(row.earlier), without_them(row.rated)


def _remove_messages(tx: ChatTransaction, user_id: str) -> None:
    """Each of their messages leaves a note, since a colleague may have had it answered again."""
    theirs = and_(Message.chat_id == tx.chat.id, Message.copied_from == user_id)
    messages = select(Message.id).where(theirs)
    calls = select(Call.id).where(Call.message_id.in_(messages), Call.copy_of.is_not(None))
    # A finding on a copied call is in the ledger under the colleague's name.
    with chain.erasing(tx.session, LedgerEntry.call_id.in_(calls)) as findings:
        tx.session.execute(update(LedgerEntry).where(findings).values(arguments={}, preview=None))
    tx.session.execute(delete(LedgerValue).where(LedgerValue.call_id.in_(calls)))
    erase_messages(tx.session, and_(theirs, Message.role != "user"))
    erase_attachments(tx.session, Attachment.message_id.in_(messages))
    for message in tx.session.scalars(select(Message).where(theirs)).all():
        message.text, message.context, message.context_kind = REMOVED, "", None
        message.done_before = message.copied_from = None
        tx.touch(message)

"""Rating a reply, which shows admins the chat up to that turn. `audit/review.py` reads ratings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import Field
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session, defer

from envoy_flask.chats.excerpts import masked, secrets_in, shared_message
from envoy_flask.chats.services import ChatServices
from envoy_flask.chats.transcript import last_message, messages_of
from envoy_flask.chats.turns import ChatTransaction
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.db.tables.feedback import Excerpt, Feedback
from envoy_flask.errors import Conflict, Missing
from envoy_flask.forms import Form
from envoy_flask.person import Person
from envoy_flask.tools.masking import redact

NOTE_CHARS = 2000


class Rating(Form):
    rating: Literal["up", "down"]
    note: str | None = Field(default=None, max_length=NOTE_CHARS)


@dataclass(frozen=True)
class Offer:
    """What a rating of one reply would share."""

    reply_id: int
    last_step: Message
    is_finished: bool
    earlier: Excerpt
    rated: Excerpt
    secrets: list[str]


def offer(session: Session, chat: Chat, turn: int) -> Offer:
    so_far = messages_of(chat.id).where(Message.turn <= min(turn, 2**31 - 1))
    messages = session.scalars(so_far).all()
    steps = [each for each in messages if each.turn == turn and each.role == "assistant"]
    if not steps:
        raise Missing("There is no such reply. Its turn may have been deleted.")
    secrets = secrets_in(session, chat.id)
    shared = [shared_message(each, secrets) for each in messages]
    earlier = tuple(each for each in shared if each.turn < turn)
    return Offer(
        reply_id=steps[0].id,
        last_step=steps[-1],
        is_finished=chat.state == "idle" or last_message(session, chat.id) is not steps[-1],
        earlier=Excerpt(earlier, redact(chat.instructions, secrets)),
        rated=Excerpt(tuple(each for each in shared if each.turn == turn)),
        secrets=secrets,
    )


def of_turn(session: Session, chat_id: str, turn: int) -> Sequence[Feedback]:
    """Oldest first. Each discarded answer may have one, besides the present answer."""
    its = select(Feedback).filter_by(chat_id=chat_id, turn=turn).order_by(Feedback.reply_id)
    return session.scalars(its.options(defer(Feedback.earlier))).all()


def rate(
    services: ChatServices,
    person: Person,
    chat_id: str,
    turn: int,
    given: Rating,
    seen_reply: int | None = None,
) -> str:
    """The rating's id. A reply has one rating, which keeps its note unless `given` names one."""
    with services.locked(chat_id, person) as tx:
        chat, found = tx.chat, offer(tx.session, tx.chat, turn)
        if seen_reply not in (None, found.reply_id):
            raise Conflict("This message has been answered again since. Read the new reply first.")
        if not found.is_finished:
            raise Conflict("This reply has not ended. Rate it once it has, or press Stop first.")
        key = {"chat_id": chat_id, "reply_id": found.reply_id}
        row = tx.session.scalar(select(Feedback).filter_by(**key)) or Feedback(**key, note="")
        row.owner, row.user_id, row.user_name = chat.owner, chat.user_id, chat.user_name
        row.turn, row.at, row.rating = turn, tx.now, given.rating
        if "note" in given.model_fields_set:
            row.note = redact((given.note or "").strip(), found.secrets)
        row.assistant, row.toolset = chat.assistant, chat.toolset
        row.model = found.last_step.model or chat.model
        row.prompt_version_ids = chat.prompt_version_ids
        row.earlier, row.rated = found.earlier, found.rated
        tx.session.add(row)
        found.last_step.rating = given.rating
        tx.touch(found.last_step)
        tx.session.flush()
        return row.id


def take_back(
    services: ChatServices, person: Person, chat_id: str, turn: int, only: str | None = None
) -> None:
    """Delete the turn's ratings, or `only` the one with that id. It is safe to repeat."""
    turn = min(turn, 2**31 - 1)
    with services.locked(chat_id, person) as tx:
        steps = select(Message).filter_by(chat_id=chat_id, turn=turn, role="assistant")
        reply = tx.session.scalars(steps.order_by(Message.id)).all()
        for row in of_turn(tx.session, chat_id, turn):
            if only not in (None, row.id):
                continue
            tx.session.delete(row)
            for step in reply if reply and reply[0].id == row.reply_id else ():
                step.rating = None
                tx.touch(step)


def store_masks(tx: ChatTransaction) -> None:
    """Before calls are erased, since only they say which of a rating's words are secret."""
    rows = tx.session.scalars(select(Feedback).filter_by(chat_id=tx.chat.id)).all()
    if rows and (secrets := secrets_in(tx.session, tx.chat.id)):
        for row in rows:
            row.note = redact(row.note, secrets)
            row.earlier, row.rated = masked(row.earlier, secrets), masked(row.rated, secrets)
        tx.session.flush()


def leave_turn(tx: ChatTransaction, turn: int) -> None:
    """A deleted turn takes its ratings with it, and leaves those of later turns."""
    tx.session.execute(delete(Feedback).filter_by(chat_id=tx.chat.id, turn=turn))
    later = select(Feedback).where(Feedback.chat_id == tx.chat.id, Feedback.turn > turn)
    for row in tx.session.scalars(later).all():
        kept = tuple(each for each in row.earlier.messages if each.turn != turn)
        row.earlier = Excerpt(kept, row.earlier.instructions)


def follow_turn(tx: ChatTransaction, old: int, new: int) -> None:
    """When a turn gets another number, its ratings stay where they can be taken back."""
    its = update(Feedback).filter_by(chat_id=tx.chat.id, turn=old)
    tx.session.execute(its.values(turn=new))

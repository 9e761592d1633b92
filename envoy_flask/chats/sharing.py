"""Letting others of the same owner read a chat, and their copies of it."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, delete, or_, select
from sqlalchemy.orm import Session

from envoy_flask.chats import commands, runs
from envoy_flask.chats.services import ChatServices
from envoy_flask.chats.transcript import messages_of
from envoy_flask.chats.turns import NO_SUCH_CHAT, ChatTransaction
from envoy_flask.db.states import CallState
from envoy_flask.db.tables.attachment import Attachment
from envoy_flask.db.tables.automation import Run
from envoy_flask.db.tables.call import Call, Decision
from envoy_flask.db.tables.call_values import Followup, Origin, Output, Trust
from envoy_flask.db.tables.chat import Chat, Message, Share
from envoy_flask.errors import BadInput, Conflict, Missing
from envoy_flask.person import Person
from envoy_flask.tools.gate_values import Consent
from envoy_flask.tools.running import Outcome

_LEFT_BEHIND = Outcome.error("declined", "declined", "It had not run when this copy was made.")
_OF_MESSAGE = (
    *("turn", "step", "role", "status", "text", "reasoning", "context", "context_kind"),
    *("sources", "done_before", "notice", "error", "error_kind"),
    *("provider_calls", "vouched_links", "model", "stop_reason", "created_at", "finished_at"),
)
_OF_CALL = (
    *("position", "tool", "plugin", "access", "shown_arguments", "summary", "arguments_revision"),
    *("state", "output", "model_text", "created_at", "started_at", "finished_at"),
)
_OF_FILE = ("content_id", "position", "name", "media_type", "size", "text_size", "left_out")
_OF_DECISION = ("user_id", "user_name", "role", "arguments_revision", "approved", "edited", "at")


def readers(services: ChatServices, person: Person, chat_id: str) -> list[str]:
    commands.get(services, person, chat_id)
    with services.store.read() as session:
        return sorted(session.scalars(select(Share.reader).filter_by(chat_id=chat_id)))


def share(services: ChatServices, person: Person, chat_id: str, reader: str) -> None:
    """`reader` is `user:` and an id, or `role:` and a name."""
    commands.get(services, person, chat_id)
    kind, _, name = reader.partition(":")
    if kind == "user":
        is_known = any(other.id == name for other in services.people.of(person.owner))
    else:
        is_known = kind == "role" and 0 < len(name) <= 200
    if not is_known:
        raise BadInput("Choose a colleague of your own organisation, or a role.", field="reader")
    with services.locked(chat_id, person) as tx:
        tx.session.merge(Share(chat_id=chat_id, reader=reader))


def unshare(services: ChatServices, person: Person, chat_id: str, reader: str) -> None:
    with services.locked(chat_id, person) as tx:
        tx.session.execute(delete(Share).filter_by(chat_id=chat_id, reader=reader))


def shared_with(session: Session, person: Person, limit: int = 200) -> Sequence[Chat]:
    others = select(Chat).where(_readable(session, person), ~Chat.of(person))
    return _as_shown(session, person, others.order_by(Chat.active_at.desc()).limit(limit))


def find(session: Session, person: Person, chat_id: str) -> Chat:
    """The chat as this reader may see it. Read only its `shown_messages`."""
    one = select(Chat).where(Chat.id == chat_id, _readable(session, person))
    found = _as_shown(session, person, one)
    if not found or person.is_visitor:
        raise Missing(NO_SUCH_CHAT)
    return found[0]


def _as_shown(session: Session, person: Person, chats: Select[Chat]) -> list[Chat]:
    """Only its person can share a whole chat. An automation gives access to the run alone."""
    is_whole = or_(Chat.of(person), _is_shared(person))
    number = select(Run.number).where(Run.chat_id == Chat.id).scalar_subquery()
    rows = session.execute(chats.add_columns(is_whole, number, runs.HAS_GONE_ON)).all()
    for chat, whole, run_number, has_gone_on in rows:
        if whole:
            continue
        session.expunge(chat)
        chat.is_run_only, chat.instructions = True, ""
        chat.title = runs.title(chat.automation, run_number)
        if has_gone_on:
            chat.state, chat.stopping, chat.active_at = "idle", False, chat.created_at
            # The mark has to hold for a copy, but its label may name something from a later turn.
            chat.mark = chat.mark and "the run or its chat"
    return [chat for chat, *_ in rows]


def _is_shared(person: Person) -> ColumnElement[bool]:
    names = [f"user:{person.id}", *(f"role:{role}" for role in person.roles)]
    return Chat.id.in_(select(Share.chat_id).where(Share.reader.in_(names)))


def _readable(session: Session, person: Person) -> ColumnElement[bool]:
    is_run = runs.readable_by(session, person)
    return and_(Chat.owner == person.owner, or_(_is_shared(person), is_run))


def copy(services: ChatServices, person: Person, chat_id: str, origin: commands.Origin) -> str:
    """A chat of the reader's own, with their rights. Nothing in it waits, so nothing runs."""
    with services.store.read() as session:
        source = find(session, person, chat_id)
    if source.assistant:
        new = commands.NewChat(source.title, read_only=source.read_only, assistant=source.assistant)
    else:
        new = commands.NewChat(source.title, source.toolset, source.model, source.read_only)
    chat = commands.planned(services, person, new, origin)
    chat.titled_by = source.titled_by or source.user_id
    if source.instructions and not services.catalog.assistants_only(person):
        chat.instructions = source.instructions
        chat.instructed_by = source.instructed_by or source.user_id
    chat.prompt_version_ids = source.prompt_version_ids
    with services.transactions.creating(ChatTransaction, chat) as tx:
        # Locked, so that the mark and the messages are of one moment, and its files stay.
        tx.session.execute(select(Chat.id).filter_by(id=chat_id).with_for_update(read=True))
        source = find(tx.session, person, chat_id)
        tx.chat.mark, tx.chat.search_is_off = source.mark, source.search_is_off
        messages = tx.session.scalars(messages_of(chat_id).where(source.shown_messages)).all()
        new_ids = {each.id: _copy_message(tx, each, source.user_id) for each in messages}
        for message in messages:
            for original in message.calls:
                _copy_call(tx, original, message.id, new_ids)
    return chat.id


def _copy_message(tx: ChatTransaction, source: Message, author: str | None) -> int:
    if source.is_open or any(not (call.is_settled or _waits(call)) for call in source.calls):
        raise Conflict("This chat is still at work. Copy it once its reply has ended.")
    message = Message(chat_id=tx.chat.id, is_copy=True, **_fields(source, _OF_MESSAGE))
    message.copied_from = source.copied_from if source.is_copy else author
    tx.session.add(message)
    tx.session.flush()
    _copy_files(tx, source.attachments, message_id=message.id)
    return message.id


def _copy_call(tx: ChatTransaction, original: Call, step: int, new_ids: dict[int, int]) -> None:
    call = Call(**tx.chat.call_columns, **_fields(original, _OF_CALL), message_id=new_ids[step])
    call.copy_of = original.copy_of or original.id
    call.origin = Origin(original.origin.provider_id, is_edited=original.origin.is_edited)
    call.trust = Trust(original.trust.mark, returns=original.trust.returns)
    call.consent = Consent(preview=original.consent.preview)
    call.followup = _followup_in_copy(original.followup, new_ids)
    # The reader has seen only masked secrets, and their model gets no more.
    call.asked_arguments = json.dumps(original.shown_arguments)
    call.secret_arguments = None if original.arguments is None else {}
    call.decisions = [Decision(**_fields(each, _OF_DECISION)) for each in original.decisions]
    if _waits(original):
        call.state, call.output = _LEFT_BEHIND.status, Output(result=_LEFT_BEHIND.result)
        call.model_text = _LEFT_BEHIND.model_text
        if call.followup.is_detached:
            tx.tell_model(call, kind="outcome")
    tx.session.add(call)
    tx.session.flush()
    _copy_files(tx, original.files, call_id=call.id)


def _followup_in_copy(followup: Followup, new_ids: dict[int, int]) -> Followup:
    """Each note keeps its place among the messages, which have new ids."""
    notes = tuple(
        replace(note, after=max((new_ids[old] for old in new_ids if old <= note.after), default=0))
        for note in followup.later_notes
    )
    undo = followup.undo
    return Followup(
        is_detached=followup.is_detached,
        later_notes=notes,
        late_result=followup.late_result,
        resolution=followup.resolution,
        undo=undo if undo and undo.status in ("ok", "unknown") else None,
    )


def _waits(call: Call) -> bool:
    return call.status == "pending" or (call.followup.is_detached and call.state == CallState.HELD)


def _copy_files(tx: ChatTransaction, files: Sequence[Attachment], **parent: Any) -> None:
    for file in files:
        tx.session.add(Attachment(chat_id=tx.chat.id, **parent, **_fields(file, _OF_FILE)))


def _fields(row: object, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(row, name) for name in names}

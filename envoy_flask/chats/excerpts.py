"""A chat's messages as plain values that others may read, with its secret arguments masked."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlalchemy import Text, select, type_coerce
from sqlalchemy.orm import Session
from sqlalchemy.orm.attributes import set_committed_value

from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Message
from envoy_flask.db.tables.feedback import Excerpt, Feedback, SharedCall, SharedMessage
from envoy_flask.tools.masking import MASK, redact, redact_json
from envoy_flask.tools.provenance import leaves


def secrets_in(session: Session, chat_id: str) -> list[str]:
    """What the chat's calls mask. Its person may have typed that, or the model repeated it."""
    calls = select(Call.shown_arguments, Call.secret_arguments, Call.asked_arguments)
    stored = type_coerce(Call.shown_arguments, Text)
    calls = calls.where(stored.contains(json.dumps(MASK), autoescape=True))
    found: list[Any] = []
    for shown, valid, asked in session.execute(calls.filter_by(chat_id=chat_id)):
        found += _masked(shown, valid)
        # A call that was refused or edited has the model's values only here.
        with suppress(ValueError, RecursionError):
            found += _masked(shown, json.loads(asked))
    return list({str(leaf) for leaf in leaves(found) if not isinstance(leaf, bool)})


def _masked(shown: Any, real: Any) -> Iterator[Any]:
    if shown == MASK and real is not None:
        yield real
    elif isinstance(shown, dict) and isinstance(real, dict):
        for key in shown:
            yield from _masked(shown[key], real.get(key))
    elif isinstance(shown, list) and isinstance(real, list):
        for pair in zip(shown, real, strict=False):
            yield from _masked(*pair)


def shared_message(message: Message, secrets: Sequence[str]) -> SharedMessage:
    """`message` must have been read with its calls and attachments."""
    plain = SharedMessage(
        turn=message.turn,
        role=message.role,
        text=message.text,
        context=message.context,
        files=tuple(file.name for file in message.attachments),
        calls=tuple(map(_shared_call, message.calls)),
        error=message.error,
        copied_from=message.copied_from,
    )
    return _without(plain, secrets)


def _shared_call(call: Call) -> SharedCall:
    return SharedCall(
        id=call.copy_of or call.id,
        tool=call.tool,
        arguments=call.shown_arguments,
        status=call.status,
        result=None if call.status == "declined" else call.output.result,
        is_edited=call.origin.is_edited,
    )


def mask_later_secrets(session: Session, row: Feedback, *excerpts: str) -> None:
    """For reading: what was typed before the rating may have become a secret argument after it."""
    if secrets := secrets_in(session, row.chat_id):
        set_committed_value(row, "note", redact(row.note, secrets))
        for name in excerpts:
            set_committed_value(row, name, masked(getattr(row, name), secrets))


def masked(excerpt: Excerpt, secrets: Sequence[str]) -> Excerpt:
    messages = tuple(_without(each, secrets) for each in excerpt.messages)
    return Excerpt(messages, redact(excerpt.instructions, secrets))


def _without(message: SharedMessage, secrets: Sequence[str]) -> SharedMessage:
    def hide(value: Any) -> Any:
        return redact_json(value, secrets)

    return replace(
        message,
        text=hide(message.text),
        context=hide(message.context),
        files=tuple(map(hide, message.files)),
        calls=tuple(
            replace(call, arguments=hide(call.arguments), result=hide(call.result))
            for call in message.calls
        ),
        error=message.error and hide(message.error),
    )

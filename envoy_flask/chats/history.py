"""A stored chat as the neutral messages that a provider is given."""

import json

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session, lazyload, undefer

from envoy_flask.db.tables.attachment import Attachment
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Message
from envoy_flask.providers import messages as neutral

_CALLS = (
    select(Call)
    .where(Call.chat_id == bindparam("chat"))
    .order_by(Call.position)
    .options(lazyload(Call.decisions))
)
_FILES = (
    select(Attachment)
    .where(Attachment.chat_id == bindparam("chat"))
    .order_by(Attachment.position)
    .options(undefer(Attachment.data))
)
_EARLIER = (
    select(Message.id, Message.role, Message.text, Message.context, Message.model, Message.opaque)
    .where(Message.chat_id == bindparam("chat"), Message.id < bindparam("step"))
    .order_by(Message.id)
)


def history_before(session: Session, step: Message) -> tuple[neutral.Message, ...]:
    """Every call in it has its result, as a step starts only when all earlier ones have settled."""
    place = {"chat": step.chat_id, "step": step.id}
    calls: dict[int, list[Call]] = {}
    for call in session.scalars(_CALLS, place):
        calls.setdefault(call.message_id, []).append(call)

    files: dict[int | str | None, list[neutral.Blob]] = {}
    for file in session.scalars(_FILES, place):
        blob = neutral.Blob(file.name, file.media_type, file.data)
        files.setdefault(file.call_id or file.message_id, []).append(blob)

    history: list[neutral.Message] = []
    for row in session.connection().execute(_EARLIER, place):
        if row.role == "user":
            context = f"[The page that the user is on says: {row.context}]" if row.context else ""
            text = "\n\n".join(filter(None, [context, row.text]))
            history.append(neutral.UserMessage(text, tuple(files.get(row.id, ()))))
        else:
            exchanges = tuple(
                _exchange(call, files.get(call.id, [])) for call in calls.get(row.id, ())
            )
            history.append(neutral.AssistantMessage(row.text, exchanges, row.model, row.opaque))
    return tuple(history)


def _exchange(call: Call, files: list[neutral.Blob]) -> neutral.Exchange:
    # The request stays as the model made it, since signatures may cover it. Notes say the rest.
    text = "\n\n".join([call.model_text, *_notes(call)])
    return neutral.Exchange(
        neutral.CallRequest(call.provider_id, call.tool, call.asked_arguments),
        neutral.ToolOutput(text, call.status != "ok", tuple(files)),
    )


def _notes(call: Call) -> list[str]:
    notes = []
    if call.edited:
        arguments = json.dumps(call.shown_arguments, ensure_ascii=False)
        notes.append(f"[A person changed the arguments. This result is for: {arguments}]")
    if call.resolution:
        found = "took effect" if call.resolution["happened"] else "did not take effect"
        who = "A person" if call.resolution["user_id"] else "The tool"
        notes.append(f"[{who} has checked: the call {found}. {call.resolution['note']}]")
    return notes

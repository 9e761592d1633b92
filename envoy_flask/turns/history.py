"""A stored chat as the neutral messages that a provider is given."""

import json

from sqlalchemy import select
from sqlalchemy.orm import Session, lazyload, undefer

from envoy_flask.models.attachment import Attachment
from envoy_flask.models.call import Call
from envoy_flask.models.chat import Message
from envoy_flask.providers import messages as neutral


def history_before(session: Session, step: Message) -> tuple[neutral.Message, ...]:
    """Every call in it has its result, as a step starts only when all earlier ones have settled."""
    calls: dict[int, list[Call]] = {}
    of_chat = select(Call).where(Call.chat_id == step.chat_id).order_by(Call.position)
    for call in session.scalars(of_chat.options(lazyload(Call.decisions))):
        calls.setdefault(call.message_id, []).append(call)

    files: dict[int | str | None, list[neutral.Blob]] = {}
    stored = select(Attachment).where(Attachment.chat_id == step.chat_id)
    for file in session.scalars(stored.order_by("position").options(undefer(Attachment.data))):
        blob = neutral.Blob(file.name, file.media_type, file.data)
        files.setdefault(file.call_id or file.message_id, []).append(blob)

    earlier = select(
        Message.id, Message.role, Message.text, Message.context, Message.model, Message.opaque
    ).where(Message.chat_id == step.chat_id, Message.id < step.id)
    history: list[neutral.Message] = []
    for row in session.execute(earlier.order_by(Message.id)):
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
        neutral.CallResult(text, call.status != "ok", tuple(files)),
    )


def _notes(call: Call) -> list[str]:
    notes = []
    if call.edited:
        arguments = json.dumps(call.shown_arguments, ensure_ascii=False)
        notes.append(f"[A person changed the arguments. This result is for: {arguments}]")
    if call.resolution:
        found = "took effect" if call.resolution["happened"] else "did not take effect"
        notes.append(f"[A person has checked: the call {found}. {call.resolution['note']}]")
    return notes

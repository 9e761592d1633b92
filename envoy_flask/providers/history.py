"""Making any stored history into one that a provider accepts, before it is put in wire form.

Every change depends only on what comes before it, so the start of a request stays the same from
step to step, which caches and signed reasoning both need.
"""

import base64
import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from envoy_flask.providers.base import Model
from envoy_flask.providers.http.reply import json_object
from envoy_flask.providers.messages import (
    AssistantMessage,
    Blob,
    CallRequest,
    Exchange,
    Message,
    ToolOutput,
    UserMessage,
)
from envoy_flask.text import decode, is_deeper_than

_MAX_DEPTH = 100


def prepare(
    messages: tuple[Message, ...], model: Model, origin: str, call_id: str
) -> list[Message]:
    """The history with legal calls, readable files, no empty message and no foreign `opaque`.

    It starts with the user, and ends with the user, results or a reply that the provider paused.
    What remains in `files` is images and PDFs that the model can take.
    """
    prepared: list[Message] = []
    for message in _cleaned(messages, model, origin, call_id):
        last = prepared[-1] if prepared else None
        if isinstance(message, UserMessage) and isinstance(last, UserMessage):
            prepared[-1] = UserMessage(f"{last.text}\n\n{message.text}", last.files + message.files)
        else:
            prepared.append(message)
    if not prepared or not isinstance(prepared[0], UserMessage):
        prepared.insert(0, UserMessage("(The chat begins.)"))
    last = prepared[-1]
    if isinstance(last, AssistantMessage) and not (last.exchanges or _is_paused(last)):
        prepared.append(UserMessage("Continue."))
    return prepared


def encoded(file: Blob) -> str:
    return base64.b64encode(file.data).decode()


def data_url(file: Blob) -> str:
    return f"data:{file.media_type};base64,{encoded(file)}"


def _cleaned(
    messages: tuple[Message, ...], model: Model, origin: str, call_id: str
) -> Iterator[Message]:
    taken: set[str] = set()
    for message in messages:
        if isinstance(message, UserMessage):
            yield UserMessage(*_with_files(message.text, message.files, model))
            continue
        own = message.opaque is not None and message.opaque.get("origin") == origin
        exchanges = tuple(
            Exchange(_legal_call(each.call, call_id, taken), _readable(each.result, model))
            for each in message.exchanges
        )
        text = message.text if message.text.strip() else ""
        step = AssistantMessage(text, exchanges, message.model, message.opaque if own else None)
        if exchanges and not model.tools:
            yield from _retold(step)
        elif text or exchanges or _is_paused(step):
            yield step


def _is_paused(message: AssistantMessage) -> bool:
    return bool(message.opaque and message.opaque.get("paused"))


def _legal_call(call: CallRequest, pattern: str, taken: set[str]) -> CallRequest:
    id = call.id
    while id in taken or not re.fullmatch(pattern, id):
        # Nine letters or digits is the one form that every provider takes.
        id = hashlib.sha256(f"{id!a} {len(taken)}".encode()).hexdigest()[:9]
    taken.add(id)
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"
    arguments = call.arguments
    parsed = json_object(arguments)
    if parsed is None or is_deeper_than(parsed, _MAX_DEPTH):
        arguments = json.dumps({"invalid_json": arguments[:2000]} if arguments.strip() else {})
    return CallRequest(id, name, arguments)


def _readable(result: ToolOutput, model: Model) -> ToolOutput:
    text, files = _with_files(result.text, result.files, model)
    return replace(result, text=text, files=files)


def _retold(step: AssistantMessage) -> Iterator[Message]:
    """A step's calls as prose, for a model that knows nothing of tools."""
    calls = [f"[Called {each.call.name} with {each.call.arguments}]" for each in step.exchanges]
    yield AssistantMessage("\n".join([step.text, *calls]).strip())
    for each in step.exchanges:
        yield UserMessage(f"[{each.call.name} returned: {each.result.text}]", each.result.files)


def _with_files(text: str, files: tuple[Blob, ...], model: Model) -> tuple[str, tuple[Blob, ...]]:
    parts = [text] if text.strip() else []
    kept = []
    for file in files:
        name = json.dumps(file.name, ensure_ascii=False)
        if obstacle := model.obstacle(file):
            parts.append(f"[The file {name} is left out: this model {obstacle}.]")
        elif file.is_image or file.is_pdf:
            kept.append(file)
        elif (content := _text_of(file)) is not None:
            parts.append(f"<file name={name}>\n{content}\n</file>")
        else:
            parts.append(f"[The file {name} ({file.media_type}) cannot be shown to this model.]")
    return "\n\n".join(parts) or ("(See the attached.)" if kept else "(empty)"), tuple(kept)


def _text_of(file: Blob) -> str | None:
    with suppress(UnicodeDecodeError):
        if "\0" not in (text := decode(file.data)):
            return text
    return None

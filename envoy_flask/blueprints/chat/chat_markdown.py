"""A chat as a Markdown file.

Every line that a person or the model wrote is quoted. What is not quoted comes from Envoy's own
rows, so no message can pass for the record of a call, whether the file is read raw or rendered.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.live import display

_PREFACE = "Quoted text is what a person or the model wrote. All else is Envoy's own record."


def chat_markdown(chat: Chat, messages: Iterable[Message]) -> str:
    blocks = [f"# Chat: {_inline(chat.title or 'New chat')}", _PREFACE]
    if chat.instructions:
        blocks += ["## Instructions", _quoted(chat.instructions)]
    for message in messages:
        blocks.extend(_message(chat, message))
    return "\n\n".join(blocks) + "\n"


def _message(chat: Chat, message: Message) -> Iterator[str]:
    author = (
        chat.user_name if message.role == "user" else f"Assistant ({message.model or chat.model})"
    )
    yield f"## {_inline(author)}, {message.created_at:%Y-%m-%d %H:%M} UTC"
    for file in message.attachments:
        yield f"Attached: {_inline(file.name)}"
    if message.text:
        yield _quoted(message.text)
    for write in message.done_before or ():
        yield f"Done in an earlier answer: {_inline(write)}"
    for call in message.provider_calls:
        yield f"### Run by the provider: {_inline(call['name'])}"
        yield _json(call["arguments"])
    if message.status == "stopped" or message.is_open or message.stop_reason == "length":
        yield "This reply is not complete."
    for stored in message.calls:
        yield from _call(stored)
    if message.error:
        yield f"Error: {_inline(message.error)}"


def _call(call: Call) -> Iterator[str]:
    yield f"### Call ({call.status}): {_inline(call.tool)}"
    yield f"Input{', as edited' if call.origin.is_edited else ''}:"
    yield _json(call.shown_arguments)
    for decision in call.decisions:
        verb = "Approved" if decision.approved else "Declined"
        role = f" for {decision.role}" if decision.role else ""
        reason = f": {decision.reason}" if decision.reason else ""
        earlier = " an earlier version" * (decision.arguments_revision != call.arguments_revision)
        yield _inline(f"{verb}{earlier} by {decision.user_name}{role}{reason}")
    late_result, resolution = call.followup.late_result, call.followup.resolution
    parts = {
        "Late result": late_result and asdict(late_result),
        "Warning": call.output.warning,
        "What happened": resolution and asdict(resolution),
    }
    if call.is_settled:
        yield from ("Output:", _json(call.output.result))
    for label, value in parts.items():
        if value:
            yield from (f"{label}:", _json(value))
    for file in call.files:
        yield f"File: {_inline(file.name)}"


def _quoted(text: str) -> str:
    lines = text.splitlines()
    if "<" in text or "![" in text:
        # HTML could close the quote, and an image would load an address. In a fence, both are text.
        fence = "`" * max(3, 1 + max(map(len, re.findall("`*", text))))
        lines = [f"{fence}markdown", *lines, fence]
    return "\n".join(f"> {line}" if line else ">" for line in lines)


def _json(value: Any) -> str:
    # No line of JSON can begin with a backtick, so nothing in it ends the fence.
    return f"```json\n{display.spelled_json(value)}\n```"


def _inline(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>#&~|]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))

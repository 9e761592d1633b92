"""Going on without a file that a provider refuses, such as a corrupt image or a locked PDF.

Every request carries the whole history, so one such file would otherwise end its chat for good.
Providers do not say which file it was. Those of earlier turns go first, and then the rest.
"""

import json
import re
from dataclasses import replace
from typing import TypeVar

from envoy_flask.providers.base import ProviderError
from envoy_flask.providers.messages import Message, Request, ToolOutput, UserMessage

_Holder = TypeVar("_Holder", UserMessage, ToolOutput)
_ABOUT_A_FILE = re.compile(r"image|pdf|\bdocuments?\b|\bfiles?\b", re.IGNORECASE)


def without_suspects(request: Request, error: ProviderError) -> tuple[Request, int]:
    """The request with notes for the files that may have caused `error`, and how many they are."""
    if error.kind != "invalid_request" or not _ABOUT_A_FILE.search(error.message):
        return request, 0
    messages = request.messages
    turn = max((i for i, each in enumerate(messages) if isinstance(each, UserMessage)), default=0)
    end = turn if any(map(_count, messages[:turn])) else len(messages)
    kept = (*map(_without_files, messages[:end]), *messages[end:])
    return replace(request, messages=kept), sum(map(_count, messages[:end]))


def _count(message: Message) -> int:
    holders: list[UserMessage | ToolOutput] = (
        [message] if isinstance(message, UserMessage) else [e.result for e in message.exchanges]
    )
    return sum(file.is_image or file.is_pdf for holder in holders for file in holder.files)


def _without_files(message: Message) -> Message:
    if isinstance(message, UserMessage):
        return _with_notes(message)
    exchanges = tuple(replace(each, result=_with_notes(each.result)) for each in message.exchanges)
    return replace(message, exchanges=exchanges)


def _with_notes(holder: _Holder) -> _Holder:
    parts, kept = [holder.text], []
    for file in holder.files:
        if file.is_image or file.is_pdf:
            name = json.dumps(file.name, ensure_ascii=False)
            parts.append(f"[The file {name} is left out: the provider refused it, or another.]")
        else:
            kept.append(file)
    return replace(holder, text="\n\n".join(filter(None, parts)), files=tuple(kept))

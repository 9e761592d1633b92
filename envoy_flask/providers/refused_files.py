"""Going on without a file that a provider refuses, such as a corrupt image or a locked PDF.

Every request carries the whole history, so one such file would otherwise end its chat for good.
Providers do not say which file it was. Those of earlier turns go first, and then the rest.
"""

import json
from dataclasses import replace
from typing import TypeVar

from envoy_flask.providers.base import ProviderError
from envoy_flask.providers.failures import is_about_a_file
from envoy_flask.providers.messages import Message, Request, ToolOutput, UserMessage, files_of

_Holder = TypeVar("_Holder", UserMessage, ToolOutput)


def without_suspects(request: Request, error: ProviderError) -> tuple[Request, int]:
    """The request with notes for the files that may have caused `error`, and how many they are."""
    if not is_about_a_file(error):
        return request, 0
    messages = request.messages
    turn = max((i for i, each in enumerate(messages) if isinstance(each, UserMessage)), default=0)
    end = turn if any(map(_count, messages[:turn])) else len(messages)
    kept = (*map(_without_files, messages[:end]), *messages[end:])
    return replace(request, messages=kept), sum(map(_count, messages[:end]))


def _count(message: Message) -> int:
    return sum(file.is_image or file.is_pdf for file in files_of(message))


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

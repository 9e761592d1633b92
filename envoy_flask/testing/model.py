"""A model that says what a test told it to."""

import json
import uuid
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any, Self

from pydantic_core import to_jsonable_python

from envoy_flask.providers import (
    CallRequest,
    Cancel,
    Finish,
    Model,
    Provider,
    Request,
    StreamEvent,
    TextDelta,
    Usage,
)
from envoy_flask.tools.declaring import Tool

Arguments = Mapping[str, Any] | str
"""A string is sent as it stands, so it need not be JSON."""


class ScriptedModel(Provider):
    """Takes one step from its script for each request, and says "Done." once that is empty."""

    key = "scripted"
    id = "scripted:model"
    models = (Model("model", label="Scripted model", images=True, pdfs=True, demo=True),)

    def __init__(self) -> None:
        self.requests: list[Request] = []
        self._script: deque[tuple[str, tuple[CallRequest, ...]]] = deque()

    def say(self, text: str, *calls: tuple[Tool | str, Arguments]) -> Self:
        """Add a step: some text, and any number of calls, which then run side by side."""
        self._script.append((text, tuple(_request(*call) for call in calls)))
        return self

    def call(self, tool: Tool | str, arguments: Arguments | None = None) -> Self:
        """Add a step that makes one call."""
        return self.say("", (tool, {} if arguments is None else arguments))

    def stream(self, request: Request, cancel: Cancel) -> Iterator[StreamEvent]:
        self.requests.append(request)
        try:
            text, calls = self._script.popleft()
        except IndexError:
            text, calls = "Done.", ()
        if text:
            yield TextDelta(text)
        yield Finish("tool_calls" if calls else "stop", calls, Usage(0, 0))


def _request(tool: Tool | str, arguments: Arguments) -> CallRequest:
    return CallRequest(
        f"call_{uuid.uuid4().hex}",
        tool if isinstance(tool, str) else tool.name,
        arguments if isinstance(arguments, str) else json.dumps(to_jsonable_python(arguments)),
    )

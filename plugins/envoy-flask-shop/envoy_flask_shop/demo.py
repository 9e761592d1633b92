"""A provider whose one model follows `script.py`, and streams like a real one."""

import re
import uuid
from collections.abc import Iterator

from envoy_flask.providers import (
    CallRequest,
    Cancel,
    Finish,
    Model,
    Provider,
    Request,
    StreamEvent,
    TextDelta,
)
from envoy_flask_shop.script import OPENERS, next_step


class DemoProvider(Provider):
    key = "demo"
    label = "Shop demo"
    models = (Model("shop", label="Shop demo", demo=True, openers=OPENERS, toolset="shop"),)

    def __init__(self, pause: float) -> None:
        self._pause = pause

    def stream(self, request: Request, cancel: Cancel) -> Iterator[StreamEvent]:
        step = next_step(request)
        for word in re.findall(r"\S+\s*", step.text):
            if cancel.wait(self._pause):
                return
            yield TextDelta(word)
        if step.tool is None:
            yield Finish("stop")
        else:
            call = CallRequest(f"call_{uuid.uuid4().hex}", step.tool, step.arguments)
            yield Finish("tool_calls", (call,))

"""Reading a stream's bytes without a server, and summing up what came out."""

import json

from envoy_flask.providers import Finish, ProviderError, ReasoningDelta, Request, TextDelta
from envoy_flask.providers.messages import UserMessage
from envoy_flask.providers.presets import PRESETS
from envoy_flask.providers.protocols import PROTOCOLS

PRESET_OF = {"messages": "anthropic", "chat": "openai-chat", "responses": "openai"}


def read(protocol, chunks, **limits):
    request = Request("model", "", (UserMessage("Hello"),), **limits)
    _, reader = PROTOCOLS[protocol](PRESETS[PRESET_OF[protocol]]).write(request)
    return Outcome(reader.read(chunks))


def sse(*events):
    lines = (event if isinstance(event, str) else json.dumps(event) for event in events)
    return "".join(f"data: {line}\n\n" for line in lines).encode()


class Outcome:
    def __init__(self, stream):
        self.events, self.failure = [], None
        try:
            for event in stream:
                self.events.append(event)
        except ProviderError as failure:
            self.failure = failure
        self.finish = next((e for e in self.events if isinstance(e, Finish)), None)
        self.text = "".join(e.text for e in self.events if isinstance(e, TextDelta))
        self.reasoning = "".join(e.text for e in self.events if isinstance(e, ReasoningDelta))

    @property
    def runnable(self):
        calls = self.finish.calls if self.finish else ()
        return [(call.name, json.loads(call.arguments)) for call in calls if not call.cut_off]

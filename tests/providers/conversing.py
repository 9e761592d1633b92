"""A conversation with the loopback provider, kept the way a chat keeps it."""

from dataclasses import replace

from envoy_flask.providers import AssistantMessage, Cancel, Exchange, Request, UserMessage
from envoy_flask.providers.messages import ToolOutput, ToolSpec
from envoy_flask.providers.presets import PRESETS
from envoy_flask.providers.protocols import PROTOCOLS
from tests.providers.reading import Outcome

KEY = "key-of-this-provider"
MAIN = ["anthropic", "openai-chat", "openai"]
"""One preset for each protocol."""
ALL = [*MAIN, "mistral", "groq", "deepseek", "gemini"]
ADD = ToolSpec("add", "Add.", {"type": "object", "properties": {"a": {"type": "integer"}}})


def connect(server, preset, **options):
    options = {"base_url": f"{server.url}/{preset}", "api_key": KEY} | options
    return PROTOCOLS[PRESETS[preset].protocol](PRESETS[preset], **options)


class Conversation:
    def __init__(self, server, *messages, **fields):
        self.server = server
        self.request = Request("model", "Be brief.", messages or (UserMessage("Hello"),), (ADD,))
        self.change(**fields)

    def change(self, **fields):
        self.request = replace(self.request, **fields)

    def add(self, message):
        self.change(messages=(*self.request.messages, message))

    def step(self, preset, reply=None, cancel=None, **options):
        """Ask once, keep the reply, and answer each call with its position."""
        if reply:
            self.server.script(reply)
        provider = connect(self.server, preset, **options)
        outcome = Outcome(provider.stream(self.request, cancel or Cancel()))
        if finish := outcome.finish:
            answered = [Exchange(call, ToolOutput(str(n))) for n, call in enumerate(finish.calls)]
            self.add(AssistantMessage(outcome.text, tuple(answered), preset, finish.opaque))
        return outcome

    @property
    def sent(self):
        return self.server.requests[-1]

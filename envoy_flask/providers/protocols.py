"""The class that speaks each wire protocol."""

from envoy_flask.providers.anthropic_messages import AnthropicMessages
from envoy_flask.providers.chat_completions import ChatCompletions
from envoy_flask.providers.presets import Protocol
from envoy_flask.providers.responses import Responses
from envoy_flask.providers.wire import WireProvider

PROTOCOLS: dict[Protocol, type[WireProvider]] = {
    "messages": AnthropicMessages,
    "chat": ChatCompletions,
    "responses": Responses,
}

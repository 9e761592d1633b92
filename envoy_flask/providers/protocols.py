"""The class that speaks each wire protocol."""

from envoy_flask.providers.anthropic.request import AnthropicMessages
from envoy_flask.providers.http.provider import WireProvider
from envoy_flask.providers.openai_chat.request import ChatCompletions
from envoy_flask.providers.openai_responses.request import Responses
from envoy_flask.providers.presets import Protocol

PROTOCOLS: dict[Protocol, type[WireProvider]] = {
    "messages": AnthropicMessages,
    "chat": ChatCompletions,
    "responses": Responses,
}

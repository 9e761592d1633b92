"""Talking to models: one module a wire protocol, behind the names exported here.

A plugin adds models by returning `Provider` instances from its `envoy_providers` hook.
"""

from envoy_flask.providers.base import Cancel, Model, Provider, ProviderError
from envoy_flask.providers.messages import (
    AssistantMessage,
    CallRequest,
    Exchange,
    ReasoningDelta,
    ReplyEnd,
    Request,
    StreamEvent,
    TextDelta,
    Usage,
    UserMessage,
)

Finish = ReplyEnd
"""Its public name. Inside Envoy, `Finish` is the event that ends a turn."""

__all__ = [
    "AssistantMessage",
    "CallRequest",
    "Cancel",
    "Exchange",
    "Finish",
    "Model",
    "Provider",
    "ProviderError",
    "ReasoningDelta",
    "Request",
    "StreamEvent",
    "TextDelta",
    "Usage",
    "UserMessage",
]

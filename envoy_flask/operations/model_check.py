"""`doctor --model`: one small real turn with a tool call. Nothing is stored, and no tool runs."""

import secrets
import time
from collections.abc import Iterator
from dataclasses import replace

from envoy_flask.catalog.providers.offered import OfferedModel
from envoy_flask.errors import BadInput
from envoy_flask.operations.findings import Finding, failure, fine, warning
from envoy_flask.person import SHARED_OWNER
from envoy_flask.providers import unparsed_calls
from envoy_flask.providers.base import Cancel, ProviderError
from envoy_flask.providers.failures import advice
from envoy_flask.providers.http.reply import json_object
from envoy_flask.providers.messages import (
    AssistantMessage,
    Exchange,
    ReplyEnd,
    Request,
    TextDelta,
    TextWasReasoning,
    ToolOutput,
    ToolSpec,
    UserMessage,
)
from envoy_flask.runtime import Runtime
from envoy_flask.usage import prices

_SCHEMA = {"type": "object", "properties": {"door": {"type": "string"}}, "required": ["door"]}
_TOOL = ToolSpec("get_door_code", "Look up the code of a door.", _SCHEMA)
_QUESTION = UserMessage("What is the code of the blue door? Look it up with the tool.")


def check_model(rt: Runtime, model_id: str) -> Iterator[Finding]:
    try:
        choice = rt.models.find(model_id, SHARED_OWNER)
        yield from _converse(choice, rt.settings.provider_timeout_seconds)
    except BadInput as refusal:
        yield failure(refusal.message)
        return
    except ProviderError as error:
        title, fix = advice(error.kind)
        yield failure(f"{title}: {' '.join(error.message.split())} {fix}")
    if not choice.model.context_window:
        yield warning("Its context window is unknown. Enter it on the model's page.")
    if not choice.model.demo and prices.unpriced(rt.store, [model_id]):
        yield warning(
            "It has no price, so a cap in dollars refuses it. Enter one on the Prices page."
        )


def _converse(choice: OfferedModel, silence: float) -> Iterator[Finding]:
    model, began = choice.model, time.monotonic()
    options = replace(model.options, web_search=False, tool_choice=None)
    request = Request(
        model.name, "", (_QUESTION,), (_TOOL,) * model.tools, options, silence_seconds=silence
    )
    text, end = _reply(choice, request)
    yield fine(f"{choice.id} answered in {time.monotonic() - began:.1f} s.")
    if end.usage:
        yield fine("It reports its usage.")
    else:
        yield warning("It reports no usage, so tokens are estimated.")
    if not model.tools:
        yield warning("It is set not to call tools. If it can, say so on the model's page.")
    elif not end.calls and unparsed_calls.holds_a_call(text, request):
        yield failure(unparsed_calls.NOTICE)
    elif not end.calls:
        yield failure(
            f"It called no tool, and said {text[:200]!r}. Choose a model that calls tools."
        )
    elif end.calls[0].name != _TOOL.name or "door" not in (
        json_object(end.calls[0].arguments) or {}
    ):
        yield failure(
            f"Its call does not fit the tool: {end.calls[0].name} {end.calls[0].arguments[:200]!r}"
        )
    else:
        yield fine("It called the tool, with valid arguments.")
        code = str(1000 + secrets.randbelow(9000))
        exchanges = tuple(Exchange(call, ToolOutput(f'{{"code": "{code}"}}')) for call in end.calls)
        step = AssistantMessage(text, exchanges, choice.id, end.opaque)
        text, _ = _reply(choice, replace(request, messages=(_QUESTION, step), first_step=False))
        if code in text:
            yield fine("It answered from the tool's result.")
        else:
            yield warning(f"It took the result but did not use it, and said {text[:200]!r}.")


def _reply(choice: OfferedModel, request: Request) -> tuple[str, ReplyEnd]:
    text = ""
    for event in choice.provider.stream(request, Cancel()):
        if isinstance(event, ReplyEnd):
            return text, event
        text = "" if isinstance(event, TextWasReasoning) else text
        text += event.text if isinstance(event, TextDelta) else ""
    raise ProviderError("ended_early", "The stream ended before the reply did.")

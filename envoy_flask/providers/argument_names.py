"""Renaming arguments that Claude rejects, such as `$top`, and restoring the names in its calls."""

import json
from dataclasses import replace
from typing import Any

from envoy_flask import exact_json
from envoy_flask.json_schema import Schema, rewritten
from envoy_flask.providers.messages import AssistantMessage, CallRequest, Request

Names = dict[str, str]


class ArgumentNames:
    def __init__(self, request: Request) -> None:
        self._out = {tool.name: tool.aliases for tool in request.tools if tool.aliases}

    def outgoing(self, request: Request) -> Request:
        if not self._out:
            return request
        tools = [
            replace(t, schema=_in_schema(t.schema, self._out.get(t.name, {})))
            for t in request.tools
        ]
        messages = [
            self._in_step(each) if isinstance(each, AssistantMessage) else each
            for each in request.messages
        ]
        return replace(request, tools=tuple(tools), messages=tuple(messages))

    def incoming(self, call: CallRequest) -> CallRequest:
        return _in_call(call, {alias: name for name, alias in self._out.get(call.name, {}).items()})

    def _in_step(self, step: AssistantMessage) -> AssistantMessage:
        exchanges = (
            replace(each, call=_in_call(each.call, self._out.get(each.call.name, {})))
            for each in step.exchanges
        )
        return replace(step, exchanges=tuple(exchanges))


def _in_schema(schema: Schema, names: Names) -> Any:
    def renamed(part: Schema) -> Schema:
        if isinstance(properties := part.get("properties"), dict):
            part["properties"] = {names.get(key, key): properties[key] for key in properties}
        if isinstance(required := part.get("required"), list):
            part["required"] = [names.get(str(key), key) for key in required]
        return part

    return rewritten(schema, renamed)


def _in_call(call: CallRequest, names: Names) -> CallRequest:
    """Text that is not sound JSON stays as it is, for validation to refuse."""

    def renamed(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = {names.get(key, key): value for key, value in pairs}
        if len(found) < len(pairs):
            raise ValueError("A key is given twice.")
        return found

    if not names:
        return call
    try:
        arguments = json.loads(
            call.arguments, object_pairs_hook=renamed, parse_float=exact_json.number
        )
        return replace(call, arguments=exact_json.dumps(arguments))
    except (ValueError, RecursionError):
        return call

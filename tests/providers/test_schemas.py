"""Schemas are put into a form that providers take, and still admit every valid call."""

from copy import deepcopy
from decimal import Decimal
from typing import Literal

import pytest
from jsonschema import validate
from pydantic import BaseModel

from envoy_flask.providers.messages import ToolSpec
from envoy_flask.providers.schemas import portable
from tests.providers.conversing import ALL, Conversation


class Node(BaseModel):
    pattern: Decimal
    size: Literal[1, 2] = 1
    pair: tuple[int, str] = (0, "")
    children: list["Node"] = []


EITHER = [{"properties": {"kind": {"const": kind}}, "required": ["kind"]} for kind in "ab"]
CASES = [
    ({}, {}),
    (Node.model_json_schema(), {"pattern": "1.5", "children": [{"pattern": 2, "pair": [1, "a"]}]}),
    ({"oneOf": EITHER}, {"kind": "b"}),
    ({"properties": {"any": True, "list": {"type": "array"}}}, {"any": 1, "list": [1]}),
    ({"properties": {"old": {"type": "array", "items": [{"type": "string"}]}}}, {"old": ["a"]}),
]


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize(("schema", "arguments"), CASES)
def test_valid_arguments_stay_valid_and_the_original_is_untouched(schema, arguments, plain):
    original = deepcopy(schema)
    sent = portable(schema, plain=plain)
    validate(arguments, sent)
    assert arguments.keys() <= sent["properties"].keys()
    assert schema == original


@pytest.mark.parametrize("preset", ALL)
def test_each_provider_takes_them(provider, preset):
    tools = tuple(ToolSpec(f"tool{n}", "A tool.", schema) for n, (schema, _) in enumerate(CASES))
    assert Conversation(provider, tools=tools).step(preset).finish

"""The walker that masking, parsing, the providers and the forms share."""

import pytest
from pydantic import BaseModel

from envoy_flask import Question, Secret, tool
from envoy_flask.catalog.describing import Described
from envoy_flask.json_schema import Shape, properties_in


class Item(BaseModel):
    price: float
    parts: list["Item"] = []


class Login(BaseModel):
    password: str


class Order(BaseModel):
    note: str | None
    items: list[Item]
    login: Secret[Login]


def leaves(schema):
    return {".".join(path): shape.types for path, shape in Shape(schema).leaves()}


def test_leaves_go_through_references_and_lists_and_stop_at_a_cycle_or_a_secret():
    assert leaves(Order.model_json_schema()) == {
        "note": {"string", "null"},
        "items.*.price": {"number"},
        "items.*.parts.*": {"object"},
        "login": {"object"},
    }


def test_leaves_of_every_alternative_are_listed_once():
    by_id = {"properties": {"id": {"type": "integer"}}}
    by_name = {"properties": {"id": {"type": "string"}, "name": True}}
    assert leaves({"oneOf": [by_id, by_name]}) == {"id": {"integer", "string"}, "name": set()}


def test_reference_that_leads_nowhere_allows_anything():
    assert Shape({"properties": {"a": {"$ref": "#/$defs/gone"}}}).at("a").alternatives == [{}]


def test_a_default_or_a_property_named_like_a_keyword_is_not_read_as_a_schema():
    inner = {"type": "object", "default": {"properties": {"data": 1}}}
    assert properties_in({"properties": {"properties": inner}}) == [("properties", inner)]


@pytest.mark.parametrize(
    ("schema", "kind", "options"),
    [
        ({"type": "boolean"}, "choice", [[True, "Yes"], [False, "No"]]),
        ({"enum": ["s"], "enumNames": ["Small"]}, "choice", [["s", "Small"]]),
        (
            {"type": "string", "oneOf": [{"const": "s", "title": "Small"}]},
            "choice",
            [["s", "Small"]],
        ),
        ({"type": "array", "items": {"$ref": "#/$defs/size"}}, "choices", [["s", "s"]]),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "number", []),
        ({"type": "string"}, "text", []),
    ],
)
def test_question_gets_the_control_that_its_schema_calls_for(schema, kind, options):
    whole = {"properties": {"it": schema}, "$defs": {"size": {"enum": ["s"]}}}
    [field] = Question("Which?", whole).fields
    assert (field["kind"], field["options"]) == (kind, options)


def test_arguments_are_described_through_references():
    @tool
    def order(items: list[Item], note: str | None = None) -> str:
        """Order."""
        return "ok"

    described = [(each.name, kind, each.required) for each, kind in Described(order).arguments]
    assert described == [("items", "list of Item", True), ("note", "string", False)]

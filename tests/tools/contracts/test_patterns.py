"""Patterns know Unicode classes and are cut off, and lists that came as text are decoded."""

import pytest

from envoy_flask import Invalid, Tool, tool


def with_schema(**schema):
    return Tool.from_schema("t", "T.", {"type": "object"} | schema, lambda ctx, args: args)


def test_unicode_class_is_checked():
    named = with_schema(properties={"name": {"pattern": r"^[\p{L} ]+$"}})
    assert named.validate({"name": "Zoë 李"})
    with pytest.raises(Invalid, match="does not match"):
        named.validate({"name": "R2"})


@pytest.mark.parametrize("pattern", [r"^([a-zA-Z0-9]+[._-]?)+@", r"^(a|aa|a?)+(?=b)$"])
def test_pattern_that_backtracks_ends(pattern):
    text, draft = "a" * 60 + "!", {"$schema": "http://json-schema.org/draft-07/schema#"}
    with pytest.raises(Invalid):
        with_schema(properties={"to": {"pattern": pattern} | draft}).validate({"to": text})
    with pytest.raises(Invalid):
        with_schema(patternProperties={pattern: {}}, additionalProperties=False).validate({text: 1})


def test_list_as_text_is_decoded_only_where_no_string_is_allowed():
    @tool
    def tag(tags: list[str] | None, either: str | list[str], note: str) -> None:
        """Tag."""

    given = dict.fromkeys(("tags", "either", "note"), '["red", "new"]')
    assert tag.validate(given) == given | {"tags": ["red", "new"]}
    assert with_schema(properties={"a": {"type": "object"}}).validate({"a": '{"b": 1}'}) == {
        "a": {"b": 1}
    }

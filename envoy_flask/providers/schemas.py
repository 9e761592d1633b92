"""Putting a tool's JSON Schema into a form that providers take.

What is sent may be looser than the original, which still checks the arguments of every call.
"""

import re
from typing import Any

Schema = dict[str, Any]

_COMBINATORS = ("allOf", "anyOf", "oneOf")
_NAMED_SCHEMAS = {"properties", "patternProperties", "$defs", "definitions"}
_NESTED_SCHEMAS = {*_COMBINATORS, "prefixItems", "items", "additionalProperties", "not"}
_NOT_AT_THE_TOP = {*_COMBINATORS, "$ref", "$schema", "$id", "enum", "const", "not"}
_PLAIN_KEYWORDS = {
    *("type", "description", "enum", "properties", "required", "items", "anyOf"),
    *("minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength"),
}
# Servers compile patterns into grammars, with engines that have no lookaround or \p{...}.
_UNPORTABLE = re.compile(r"\(\?[<=!]|\\[pPu]\{")
_MAX_INLINED = 200


def portable(schema: Schema, *, plain: bool = False) -> Schema:
    """An object with `properties` at the top. With `plain`: no references, few keywords."""
    top = _tidied(_as_object(schema, schema))
    return _plain(top, _tidied(schema), (), [_MAX_INLINED]) if plain else top


def _as_object(schema: Schema, root: Schema, depth: int = 0) -> Schema:
    if "$ref" in schema:
        schema = {**_target(schema["$ref"], root), **schema}
    properties = dict(schema.get("properties", {}))
    required = list(schema.get("required", []))
    for combinator in _COMBINATORS if depth < 4 else ():
        branches = [each for each in schema.get(combinator, []) if isinstance(each, dict)]
        for branch in (_as_object(each, root, depth + 1) for each in branches):
            for name, value in branch["properties"].items():
                if properties.setdefault(name, value) != value and combinator != "allOf":
                    properties[name] = {"anyOf": [properties[name], value]}
            if combinator == "allOf":
                required += branch.get("required", [])
    top = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_TOP}
    top |= {"type": "object", "properties": properties}
    return {**top, "required": list(dict.fromkeys(required))} if required else top


def _tidied(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_tidied(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    tidy: Schema = {}
    for key, value in schema.items():
        if key in _NAMED_SCHEMAS:
            tidy[key] = {name: {} if v is True else _tidied(v) for name, v in value.items()}
        elif key in _NESTED_SCHEMAS:
            tidy[key] = _tidied(value)
        elif not (key == "pattern" and _UNPORTABLE.search(value)):
            tidy[key] = value
    if isinstance(tidy.get("items"), list):  # A tuple, as drafts before 2020 wrote it.
        tidy["prefixItems"] = tidy.pop("items")
    if "array" in _types(tidy):
        tidy.setdefault("items", {})
    return tidy


def _plain(schema: Any, root: Schema, path: tuple[str, ...], budget: list[int]) -> Schema:
    if not isinstance(schema, dict):
        return {}
    if ref := schema.get("$ref"):
        budget[0] -= 1
        if ref in path or budget[0] < 0:
            return {"type": "object"}
        siblings = {key: value for key, value in schema.items() if key != "$ref"}
        return _plain({**_target(ref, root), **siblings}, root, (*path, ref), budget)
    plain = {key: value for key, value in schema.items() if key in _PLAIN_KEYWORDS}
    if "const" in schema:
        plain["enum"] = [schema["const"]]
    if not all(isinstance(value, str) for value in plain.get("enum", ())):
        choices = ", ".join(map(str, plain.pop("enum")))
        plain["description"] = f"{plain.get('description', '')} One of: {choices}.".strip()
    if isinstance(plain.get("type"), list):
        plain["type"] = next((name for name in plain["type"] if name != "null"), "string")
    if "properties" in plain:
        fields = plain["properties"].items()
        plain["properties"] = {name: _plain(each, root, path, budget) for name, each in fields}
    if "items" in plain:
        plain["items"] = _plain(plain["items"], root, path, budget)
    if branches := next((schema[key] for key in _COMBINATORS if key in schema), None):
        plain["anyOf"] = [_plain(each, root, path, budget) for each in branches]
    return plain


def _types(schema: Schema) -> list[str]:
    declared = schema.get("type", [])
    return declared if isinstance(declared, list) else [declared]


def _target(ref: str, root: Schema) -> Schema:
    node: Any = root if ref.startswith("#") else {}
    for part in ref.split("/")[1:]:
        node = node.get(part.replace("~1", "/").replace("~0", "~")) if type(node) is dict else None
    return node if isinstance(node, dict) else {}

"""Putting a tool's JSON Schema into a form that providers take.

What is sent may be looser than the original, which still checks the arguments of every call.
"""

import re
from typing import Any

from envoy_flask.json_schema import (
    BY_NAME,
    COMBINERS,
    Schema,
    properties_in,
    rewritten,
    target_of,
    types_of,
)

_NOT_AT_THE_TOP = {*COMBINERS, "$ref", "$schema", "$id", "enum", "const", "not"}
_PLAIN_KEYWORDS = {
    *("type", "description", "enum", "properties", "required", "items", "anyOf"),
    *("minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength"),
}
# Servers compile patterns into grammars, with engines that have no lookaround or \p{...}.
_UNPORTABLE = re.compile(r"\(\?[<=!]|\\[pPu]\{")
_MAX_INLINED = 200
_ILLEGAL_IN_NAME = re.compile(r"[^a-zA-Z0-9_.-]")
_LONGEST_NAME = 64


def portable(schema: Schema, *, plain: bool = False) -> Schema:
    """An object with `properties` at the top. With `plain`: no references, few keywords."""
    top: Schema = rewritten(_as_object(schema, schema), _tidied)
    return _plain(top, rewritten(schema, _tidied), (), [_MAX_INLINED]) if plain else top


def aliases_in(schema: Schema) -> dict[str, str]:
    """Another name for each argument that Claude rejects, such as `$top`."""
    names = dict(properties_in(schema))
    aliases: dict[str, str] = {}
    for name in names:
        if _ILLEGAL_IN_NAME.search(name) or not 0 < len(name) <= _LONGEST_NAME:
            alias = stem = _ILLEGAL_IN_NAME.sub("_", name)[: _LONGEST_NAME - 6] or "_"
            number = 1
            while alias in names or alias in aliases.values():
                alias = f"{stem}_{(number := number + 1)}"
            aliases[name] = alias
    return aliases


def _as_object(schema: Schema, root: Schema, depth: int = 0) -> Schema:
    if "$ref" in schema:
        schema = {**target_of(root, schema["$ref"]), **schema}
    properties = dict(schema.get("properties", {}))
    required = list(schema.get("required", []))
    for combiner in COMBINERS if depth < 4 else ():
        branches = [each for each in schema.get(combiner, []) if isinstance(each, dict)]
        for branch in (_as_object(each, root, depth + 1) for each in branches):
            for name, value in branch["properties"].items():
                if properties.setdefault(name, value) != value and combiner != "allOf":
                    properties[name] = {"anyOf": [properties[name], value]}
            if combiner == "allOf":
                required += branch.get("required", [])
    top = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_TOP}
    top |= {"type": "object", "properties": properties}
    return {**top, "required": list(dict.fromkeys(required))} if required else top


def _tidied(tidy: Schema) -> Schema:
    for key in BY_NAME:
        if isinstance(tidy.get(key), dict):
            tidy[key] = {name: {} if each is True else each for name, each in tidy[key].items()}
    if isinstance(tidy.get("pattern"), str) and _UNPORTABLE.search(tidy["pattern"]):
        del tidy["pattern"]
    if isinstance(tidy.get("items"), list):  # A tuple, as drafts before 2020 wrote it.
        tidy["prefixItems"] = tidy.pop("items")
    if "array" in types_of(tidy):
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
        return _plain({**target_of(root, ref), **siblings}, root, (*path, ref), budget)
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
    if branches := next((schema[key] for key in COMBINERS if key in schema), None):
        plain["anyOf"] = [_plain(each, root, path, budget) for each in branches]
    return plain

"""The fields that a rule can name, such as `args.amount`: their kinds, and their values in a call.

In a path, `*` stands for each item of a list.
"""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, Literal

from envoy_flask.json_schema import Schema, Shape
from envoy_flask.tools.gate_values import Request

Kind = Literal["number", "text", "boolean", "list", "object", "secret", "any", "undeclared"]
"""`any` is plain JSON, so text is never a number there. Under `undeclared` it may be a decimal."""
Kinds = Mapping[str, str]

BUILT_IN: dict[str, Kind] = {
    "person.id": "text",
    "person.roles": "list",
    "person.roles.*": "text",
    "assistant": "text",
    "caller": "text",
    "marked": "boolean",
    "state": "any",
}
_UNKNOWN_TOOL = BUILT_IN | {"args": "undeclared", "facts": "undeclared"}
_KIND_OF_TYPES: dict[frozenset[str], Kind] = {
    frozenset({"integer"}): "number",
    frozenset({"number"}): "number",
    frozenset({"integer", "number"}): "number",
    # A decimal, which is stored as text so that it keeps its digits.
    frozenset({"number", "string"}): "number",
    frozenset({"string"}): "text",
    frozenset({"boolean"}): "boolean",
    frozenset({"array"}): "list",
}
_KIND_OF_VALUE: dict[type, Kind] = {bool: "boolean", Decimal: "number", list: "list"}
_NUMBER = re.compile(r"[-+]?[0-9]{1,1000}(\.[0-9]{1,1000})?([eE][-+]?[0-9]{1,3})?")


class Doubt(Exception):
    """A comparison cannot be made. Its text says why, and holds no value."""


class Numeral(str):
    """Text that counts as a number where it is compared with one."""


def kinds_of(arguments: Schema, facts: Schema | None) -> Kinds:
    """Every field that rules on a tool can read, by path."""
    kinds: dict[str, str] = {}
    for root, schema, loose in (("args", arguments, "any"), ("facts", facts, "undeclared")):
        if schema is None:
            continue
        shape = Shape(schema)
        is_open = "properties" not in shape.as_object or shape.as_object.get("additionalProperties")
        kinds[root] = loose if is_open else "object"
        for path, leaf in shape.leaves():
            for depth in range(1, len(path)):
                holder = "list" if path[depth] == "*" else "object"
                kinds.setdefault(".".join((root, *path[:depth])), holder)
            kind = _KIND_OF_TYPES.get(frozenset(leaf.types - {"null"}), loose)
            kinds[".".join((root, *path))] = "secret" if leaf.is_secret else kind
    return kinds | BUILT_IN


def kind_at(kinds: Kinds, path: str) -> str | None:
    """None if there is no such field. Anything may be inside a value of no declared shape."""
    above = path
    while above not in kinds:
        above, dot, _ = above.rpartition(".")
        if not dot:
            return None
    return kinds[above] if above == path or kinds[above] in ("any", "undeclared") else None


def kind_of_value(value: Any) -> str:
    return "text" if isinstance(value, str) else _KIND_OF_VALUE.get(type(value), "object")


def comparable(value: Any, kind: str | None = "undeclared") -> Any:
    """With every number as an exact decimal."""
    if isinstance(value, str):
        if kind in ("number", "undeclared") and _NUMBER.fullmatch(value):
            return Decimal(value) if kind == "number" else Numeral(value)
        return value
    if isinstance(value, list):
        return [comparable(item, kind) for item in value]
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return Decimal(str(value)) if is_number else value


def roots_of(request: Request) -> dict[str, Any]:
    """What the first word of a path names."""
    return {
        "args": request.arguments,
        "facts": request.facts,
        "state": request.state,
        "person": {"id": request.user_id, "roles": sorted(request.roles)},
        "assistant": request.assistant,
        "caller": request.caller,
        "marked": request.mark is not None,
    }


class Fields:
    """The values of one request. Each is looked up once, however many rules read it."""

    def __init__(self, request: Request) -> None:
        self._kinds, self._found = request.kinds or _UNKNOWN_TOOL, dict[str, list[Any]]()
        self._whole = roots_of(request)

    def each(self, path: str) -> list[Any]:
        """One value, or None where it is missing. With a `*` in the path, one for each item."""
        if path not in self._found:
            self._found[path] = self._look_up(path)
        return self._found[path]

    def whole(self, path: str) -> Any:
        """With a `*` in the path, the values as one list."""
        return self.each(path) if "*" in path else self.each(path)[0]

    def _look_up(self, path: str) -> list[Any]:
        if (kind := kind_at(self._kinds, path)) is None:
            raise Doubt(f"the tool has no field {path}")
        if kind == "list":
            kind = self._kinds.get(f"{path}.*", "any")
        values: list[Any] = [self._whole]
        for key in path.split("."):
            if key == "*":
                lists = (each if isinstance(each, list) else [None] for each in values)
                values = [item for each in lists for item in each]
            else:
                values = [each.get(key) if isinstance(each, dict) else None for each in values]
        return [comparable(value, kind) for value in values]

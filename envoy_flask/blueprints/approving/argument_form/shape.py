"""What a schema says of one value, as far as choosing a control goes. It validates nothing."""

from collections.abc import Iterator
from typing import Any

from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from envoy_flask.tools.masking import Schema

_COMBINERS = ("allOf", "anyOf", "oneOf")
_FEW: dict[str, list[Any]] = {"boolean": [True, False], "null": [None]}


class Shape:
    def __init__(self, schema: Any, root: Schema) -> None:
        self._root = root
        self._parts = list(self._walk(schema, set()))
        ends = [part for part in self._parts if not part.keys() & {"$ref", *_COMBINERS}]
        self.types = {name for part in self._parts for name in _types_of(part)}
        self.is_secret = any(part.get("writeOnly") is True for part in self._parts)
        self.has_default = any("default" in part for part in self._parts)
        self.description = next((p["description"] for p in self._parts if "description" in p), "")

        listings = [_listed_in(part) for part in ends]
        self.choices = [value for listing in listings for value in listing]
        if not all(listings):
            self.choices = []

        objects = [part for part in self._parts if "properties" in part]
        # With several, which properties apply depends on the value.
        self._object = objects[0] if len(objects) == 1 else root if schema is root else {}

    @property
    def properties(self) -> dict[str, "Shape"]:
        declared = self._object.get("properties", {})
        return {key: Shape(schema, self._root) for key, schema in declared.items()}

    def requires(self, key: str) -> bool:
        required = self._object.get("required")
        return isinstance(required, list) and key in required

    @property
    def invites_other_keys(self) -> bool:
        rest = self._object.get("additionalProperties", self._object is self._root)
        return rest is not False or "patternProperties" in self._object

    def _walk(self, schema: Any, seen: set[int]) -> Iterator[Schema]:
        if not isinstance(schema, dict) or id(schema) in seen:
            return
        seen.add(id(schema))
        yield schema
        if "$ref" in schema:
            yield from self._walk(self._look_up(schema["$ref"]), seen)
        for keyword in _COMBINERS:
            for branch in schema.get(keyword, ()):
                yield from self._walk(branch, seen)

    def _look_up(self, reference: str) -> Any:
        resolver = Registry().resolver_with_root(DRAFT202012.create_resource(self._root))
        try:
            return resolver.lookup(reference).contents
        except Unresolvable:
            return {}


def _types_of(schema: Schema) -> list[str]:
    declared = schema.get("type", [])
    return [declared] if isinstance(declared, str) else list(declared)


def _listed_in(schema: Schema) -> list[Any]:
    """Every value that the schema allows, if they are few enough to list."""
    if "const" in schema:
        return [schema["const"]]
    if "enum" in schema:
        return list(schema["enum"])
    types = _types_of(schema)
    return [value for name in types for value in _FEW[name]] if _FEW.keys() >= set(types) else []

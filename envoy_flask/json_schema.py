"""The one walker of JSON Schemas. It says what a schema declares, and validates nothing.

`Shape` follows references and combiners down to one value. `rewritten` and `properties_in` go
through a whole document. Validation is in `tools/contracts/`.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, partial
from typing import Any

from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

Schema = dict[str, Any]
Path = tuple[str | int, ...]

COMBINERS = ("allOf", "anyOf", "oneOf")
REFERENCES = ("$ref", "$dynamicRef")
BY_NAME = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_DATA = {"const", "enum", "default", "examples"}
_FEW: dict[str, list[Any]] = {"boolean": [True, False], "null": [None]}


class Shape:
    """What `root` says of one value. `Shape(root)` is the whole, and the rest lead down from it."""

    def __init__(
        self,
        root: Schema,
        schemas: Iterable[Any] | None = None,
        target: Callable[[str], Schema] | None = None,
    ) -> None:
        self._root = root
        self._schemas = [root] if schemas is None else list(schemas)
        self._target = target or cache(partial(target_of, root))

    def of(self, schemas: Iterable[Any]) -> "Shape":
        """A value that these schemas, from the same document, describe."""
        return Shape(self._root, schemas, self._target)

    def at(self, key: str | int) -> "Shape":
        """A member of an object or, for a number, an item of a list."""
        holders = self.allowing("array" if isinstance(key, int) else "object")
        return self.of(inner for each in holders for inner in schemas_at(each, key) or [True])

    @cached_property
    def parts(self) -> list[Schema]:
        """Its schemas, with all that they refer to or combine."""
        return self._reached(self._combined)

    @cached_property
    def possible_parts(self) -> list[Schema]:
        """With those that apply only under a condition."""
        return self._reached(lambda part: [*self._combined(part), *_conditional(part)])

    @cached_property
    def alternatives(self) -> list[Schema]:
        """The schemas of which a value fits at least one. `{}` stands for anything."""
        return [part for part in self._reached(self._branches) if not self._branches(part)]

    def allowing(self, kind: str) -> list[Schema]:
        return [each for each in self.alternatives if kind in (types_of(each) or [kind])]

    @property
    def types(self) -> set[str]:
        """Empty if it names none."""
        return {name for part in self.parts for name in types_of(part)}

    @property
    def is_secret(self) -> bool:
        return any(part.get("writeOnly") is True for part in self.possible_parts)

    @property
    def title(self) -> str:
        return next((str(part["title"]) for part in self.parts if part.get("title")), "")

    @property
    def description(self) -> str:
        return next((str(p["description"]) for p in self.parts if p.get("description")), "")

    @property
    def choices(self) -> list[tuple[Any, str | None]]:
        """Every value that it allows, with its title, if they are few enough to list."""
        listings = [_listed_in(part) for part in self.parts if not self._combined(part)]
        return [choice for listing in listings for choice in listing] if all(listings) else []

    @cached_property
    def as_object(self) -> Schema:
        """The one part that lists its properties. With several, that depends on the value."""
        objects = [part for part in self.parts if "properties" in part]
        if len(objects) == 1:
            return objects[0]
        return self._root if any(each is self._root for each in self._schemas) else {}

    @property
    def invites_other_keys(self) -> bool:
        rest = self.as_object.get("additionalProperties", self.as_object is self._root)
        return rest is not False or "patternProperties" in self.as_object

    def leaves(self, above: tuple[int, ...] = ()) -> Iterator[tuple[tuple[str, ...], "Shape"]]:
        """The path of each value with no declared parts, in any alternative. `*` is a list's items.

        A secret is a leaf, and so is a value where the schema starts to repeat itself.
        """
        inside: dict[str, list[Any]] = {}
        holders = [] if self.is_secret else [part for part in self.parts if id(part) not in above]
        for part in holders:
            items = {"*": part["items"]} if isinstance(part.get("items"), dict) else {}
            for key, schema in (part.get("properties", {}) | items).items():
                inside.setdefault(key, []).append(schema)
        if above and not inside:
            yield (), self
        for key, schemas in inside.items():
            for path, leaf in self.of(schemas).leaves((*above, *map(id, holders))):
                yield (key, *path), leaf

    def _reached(self, onward: Callable[[Schema], list[Any]]) -> list[Schema]:
        found: dict[int, Schema] = {}
        waiting = self._schemas[::-1]
        while waiting:
            schema = waiting.pop()
            if schema is not False and id(schema) not in found:
                part = found[id(schema)] = schema if isinstance(schema, dict) else {}
                waiting.extend(reversed(onward(part)))
        return list(found.values())

    def _referred(self, part: Schema) -> list[Any]:
        return [self._target(part[keyword]) for keyword in REFERENCES if keyword in part]

    def _combined(self, part: Schema) -> list[Any]:
        return [*self._referred(part), *(each for key in COMBINERS for each in part.get(key, ()))]

    def _branches(self, part: Schema) -> list[Any]:
        either = [] if "properties" in part else part.get("anyOf") or part.get("oneOf") or []
        return self._referred(part) or either


def look_up(root: Schema, reference: str) -> Any:
    """Raises `Unresolvable` for what `root` does not contain. Nothing is fetched."""
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(root))
    return resolver.lookup(reference).contents


def target_of(root: Schema, reference: str) -> Schema:
    """`{}`, which allows anything, if the reference leads to no object."""
    try:
        target = look_up(root, reference)
    except Unresolvable:
        return {}
    return target if isinstance(target, dict) else {}


def types_of(schema: Schema) -> list[str]:
    declared = schema.get("type")
    if isinstance(declared, str):
        return [declared]
    return declared if isinstance(declared, list) else []


def schemas_at(
    schema: Schema, key: str | int, matches: Callable[[str, str], bool] | None = None
) -> list[Any]:
    """What one schema applies to a member or an item. Without `matches`, no pattern is tried."""
    if isinstance(key, int):
        first, rest = schema.get("prefixItems", []), schema.get("items", True)
        if isinstance(rest, list):  # A tuple, as drafts before 2020 wrote it.
            first, rest = rest, schema.get("additionalItems", True)
        others = [schema[word] for word in ("unevaluatedItems", "contains") if word in schema]
        return [first[key]] if key < len(first) else [rest, *others]
    found = [schema["properties"][key]] if key in schema.get("properties", {}) else []
    if patterns := schema.get("patternProperties"):
        if matches is None:
            return found or [True]
        found += [inner for pattern, inner in patterns.items() if matches(pattern, key)]
    unnamed = ("additionalProperties", "unevaluatedProperties")
    return found or [schema[word] for word in unnamed if word in schema]


def rewritten(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    """A copy, with `change` applied to each schema in the document, the innermost first."""
    if isinstance(schema, list):
        return [rewritten(each, change) for each in schema]
    if not isinstance(schema, dict):
        return schema
    copy = {}
    for keyword, value in schema.items():
        if keyword in BY_NAME and isinstance(value, dict):
            copy[keyword] = {name: rewritten(each, change) for name, each in value.items()}
        else:
            copy[keyword] = value if keyword in _DATA else rewritten(value, change)
    return change(copy)


def properties_in(schema: Schema) -> list[tuple[str, Any]]:
    """The name and the schema of every property in the document, at any depth."""
    found: list[tuple[str, Any]] = []

    def note(part: Schema) -> Schema:
        if isinstance(part.get("properties"), dict):
            found.extend(part["properties"].items())
        return part

    rewritten(schema, note)
    return found


def objects_in(value: Any) -> Iterator[dict[str, Any]]:
    """Every dict in a JSON value, the value itself included."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from objects_in(item)


def _conditional(part: Schema) -> list[Any]:
    branches = [part[keyword] for keyword in ("if", "then", "else") if keyword in part]
    return [*branches, *part.get("dependentSchemas", {}).values()]


def _listed_in(part: Schema) -> list[tuple[Any, str | None]]:
    if "const" in part:
        return [(part["const"], part.get("title"))]
    if "enum" in part:
        titles = dict(enumerate(part.get("enumNames") or ()))
        return [(value, titles.get(at)) for at, value in enumerate(part["enum"])]
    types = types_of(part)
    is_few = _FEW.keys() >= set(types)
    return [(value, None) for name in types for value in _FEW[name]] if is_few else []

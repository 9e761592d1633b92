"""Reading a call's arguments as JSON that can mean only one thing."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from envoy_flask import exact_json
from envoy_flask.text import is_deeper_than, storable_json
from envoy_flask.tools.contracts.base import invalid_arguments
from envoy_flask.tools.errors import Invalid


def parse_arguments(raw: str | dict[str, Any], max_depth: int) -> dict[str, Any]:
    """A fresh JSON object, or `Invalid`. No message quotes a value, which may be secret."""
    try:
        text = raw if isinstance(raw, str) else exact_json.dumps(raw)
        # A call to a tool without parameters streams as nothing at all.
        value = json.loads(
            text.strip() or "{}",
            object_pairs_hook=_without_duplicates,
            parse_float=exact_json.number,
        )
    except json.JSONDecodeError as error:
        raise Invalid(
            f"The arguments are not valid JSON: {error.msg.removesuffix(' at')} "
            f"at character {error.pos}. Send one complete JSON object."
        ) from None
    except RecursionError:
        raise _too_deep(max_depth) from None
    except (TypeError, ValueError):
        raise Invalid("The arguments hold a value that JSON cannot carry.") from None
    if not isinstance(value, dict):
        raise Invalid("The arguments must be a JSON object, with one key for each argument.")
    check_storable(value, max_depth)
    return value


def decode_nested(
    arguments: dict[str, Any], root: dict[str, Any], max_depth: int
) -> dict[str, Any]:
    """With lists and objects that came as JSON text decoded, where the schema allows no string."""

    def decoded(value: Any, schemas: list[Any], depth: int) -> Any:
        if not isinstance(value, str | list | dict) or depth > max_depth:
            return value
        if isinstance(value, str) and value.lstrip()[:1] not in ("[", "{"):
            return value
        forms = [form for schema in schemas for form in _forms(schema, root)]
        if isinstance(value, str):
            if forms and not any(_allows(form, "string") for form in forms):
                with suppress(Invalid):
                    inner = parse_arguments(f'{{"value": {value}}}', max_depth)
                    return decoded(inner["value"], schemas, depth) if len(inner) == 1 else value
            return value
        if isinstance(value, list):
            items = [form.get("items", True) for form in forms if _allows(form, "array")]
            is_tuple = any("prefixItems" in form for form in forms)
            return value if is_tuple else [decoded(each, items, depth + 1) for each in value]
        objects = [form for form in forms if _allows(form, "object")]
        return {
            key: decoded(value[key], [_of_key(form, key) for form in objects], depth + 1)
            for key in value
        }

    return dict(decoded(arguments, [root], 0))


def unrounded(
    value: Any, schemas: list[Any], root: dict[str, Any], path: tuple[str | int, ...] = ()
) -> Any:
    """With each number that a float would round as text, where that is taken. Else `Invalid`.

    Beside JSON's types, a schema may say `exact`, which takes text, and `float`, which may round.
    """
    if not isinstance(value, list | dict | exact_json.LongNumber):
        return value
    forms = [form for schema in schemas for form in _forms(schema, root)]
    if isinstance(value, list):
        lists = [form for form in forms if _allows(form, "array")]
        return [
            unrounded(each, [_of_item(form, at) for form in lists], root, (*path, at))
            for at, each in enumerate(value)
        ]
    if isinstance(value, dict):
        objects = [form for form in forms if _allows(form, "object")]
        return {
            key: unrounded(each, [_of_key(form, key) for form in objects], root, (*path, key))
            for key, each in value.items()
        }

    def names(kind: str) -> bool:
        return any(kind in form.get("type", ()) for form in forms)

    if names("exact") or (names("number") and names("string")):
        return value.digits
    if names("float") or value.is_a_float:
        return float(value)
    raise invalid_arguments([(path, "It would be rounded. Use at most 15 significant digits")])


def unknown_keys(
    value: Any, schemas: list[Any], root: dict[str, Any], path: tuple[str | int, ...] = ()
) -> Iterator[tuple[str | int, ...]]:
    """The path of each key that none of an object's alternatives names."""
    forms = [form for schema in schemas for form in _forms(schema, root)]
    if isinstance(value, list):
        for at, each in enumerate(value):
            items = [_of_item(form, at) for form in forms if _allows(form, "array")]
            yield from unknown_keys(each, items, root, (*path, at))
    elif isinstance(value, dict) and (objects := [f for f in forms if _allows(f, "object")]):
        for key, each in value.items():
            if naming := [form for form in objects if key in form.get("properties", [key])]:
                inner = [_of_key(form, key) for form in naming]
                yield from unknown_keys(each, inner, root, (*path, key))
            else:
                yield (*path, key)


def _forms(schema: Any, root: dict[str, Any], depth: int = 0) -> Iterator[dict[str, Any]]:
    """The alternatives that a schema allows. One that is not understood allows anything."""
    if not isinstance(schema, dict) or depth > 4:
        yield from [] if schema is False else [{}]
    elif "$ref" in schema:
        target: Any = root
        for part in schema["$ref"].split("/")[1:]:
            target = target.get(part) if isinstance(target, dict) else None
        yield from _forms(target if "/" in schema["$ref"] else True, root, depth + 1)
    elif "properties" not in schema and (branches := schema.get("anyOf") or schema.get("oneOf")):
        for branch in branches:
            yield from _forms(branch, root, depth + 1)
    else:
        yield schema


def _allows(form: dict[str, Any], kind: str) -> bool:
    return kind in form.get("type", kind)


def _of_item(form: dict[str, Any], at: int) -> Any:
    first = form.get("prefixItems", [])
    return first[at] if at < len(first) else form.get("items", True)


def _of_key(form: dict[str, Any], key: str) -> Any:
    others = True if "patternProperties" in form else form.get("additionalProperties", True)
    return form.get("properties", {}).get(key, others)


def check_storable(arguments: dict[str, Any], max_depth: int) -> None:
    """Refuse what could not be stored as it is. Repairing it would change what was asked."""
    if is_deeper_than(arguments, max_depth):
        raise _too_deep(max_depth)
    try:
        json.dumps(arguments, allow_nan=False)
    except ValueError:
        raise Invalid("The arguments hold NaN or an infinite number. Use finite numbers.") from None
    if storable_json(arguments) != arguments:
        raise Invalid("The arguments hold a NUL or half of a surrogate pair. Leave it out.")


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise Invalid(f"The arguments give the key {key[:80]!r} twice. Give it once.")
        found[key] = value
    return found


def _too_deep(max_depth: int) -> Invalid:
    return Invalid(f"The arguments are nested deeper than the limit of {max_depth} levels.")

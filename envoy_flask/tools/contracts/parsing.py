"""Reading a call's arguments as JSON that can mean only one thing."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from envoy_flask import exact_json
from envoy_flask.json_schema import Path, Schema, Shape, types_of
from envoy_flask.text import is_deeper_than, storable_json
from envoy_flask.tools.contracts.base import invalid_arguments
from envoy_flask.tools.errors import Invalid


def parse_arguments(raw: str | dict[str, Any], max_depth: int) -> dict[str, Any]:
    """A fresh JSON object, or `Invalid`. No message quotes a value, which may be secret."""
    try:
        text = raw if isinstance(raw, str) else exact_json.dumps(raw)
        # A call to a tool without parameters streams as nothing at all.
        value = json.loads(
            exact_json.unquoted(text).strip() or "{}",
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


def decode_nested(arguments: dict[str, Any], root: Schema, max_depth: int) -> dict[str, Any]:
    """With lists and objects that came as JSON text decoded, where the schema allows no string."""

    def decoded(value: Any, shape: Shape, depth: int) -> Any:
        if depth > max_depth:
            return value
        if isinstance(value, list):
            return [decoded(each, shape.at(at), depth + 1) for at, each in enumerate(value)]
        if isinstance(value, dict):
            return {key: decoded(value[key], shape.at(key), depth + 1) for key in value}
        looks_nested = isinstance(value, str) and value.lstrip()[:1] in ("[", "{")
        if looks_nested and shape.alternatives and not shape.allowing("string"):
            with suppress(Invalid):
                inner = parse_arguments(f'{{"value": {value}}}', max_depth)
                return decoded(inner["value"], shape, depth) if len(inner) == 1 else value
        return value

    return dict(decoded(arguments, Shape(root), 0))


def without_idle_nulls(value: Any, shape: Shape) -> Any:
    """Models send null for "not given". Where an optional key allows none, it is left out."""
    if isinstance(value, list):
        return [without_idle_nulls(each, shape.at(at)) for at, each in enumerate(value)]
    if not isinstance(value, dict):
        return value
    return {
        key: without_idle_nulls(each, shape.at(key))
        for key, each in value.items()
        if each is not None or not _is_optional_and_never_null(shape, key)
    }


def _is_optional_and_never_null(holder: Shape, key: str) -> bool:
    naming = [part for part in holder.parts if key in part.get("properties", {})]
    if all(key in part.get("required", ()) for part in naming):
        return False
    nullable = holder.of(part["properties"][key] for part in naming).allowing("null")
    return not any(None in each.get("enum", [each.get("const")]) for each in nullable)


def unrounded(value: Any, shape: Shape, path: Path = ()) -> Any:
    """With each number that a float would round as text, where that is taken. Else `Invalid`.

    Beside JSON's types, a schema may say `exact`, which takes text, and `float`, which may round.
    """
    if isinstance(value, list):
        return [unrounded(each, shape.at(at), (*path, at)) for at, each in enumerate(value)]
    if isinstance(value, dict):
        return {key: unrounded(value[key], shape.at(key), (*path, key)) for key in value}
    if not isinstance(value, exact_json.LongNumber):
        return value
    types = {name for each in shape.alternatives for name in types_of(each)}
    if "exact" in types or types >= {"number", "string"}:
        return value.digits
    if "float" in types or value.is_a_float:
        return float(value)
    raise invalid_arguments([(path, "It would be rounded. Use at most 15 significant digits")])


def unknown_keys(value: Any, shape: Shape, path: Path = ()) -> Iterator[Path]:
    """The path of each key that none of an object's alternatives names."""
    if isinstance(value, list):
        for at, each in enumerate(value):
            yield from unknown_keys(each, shape.at(at), (*path, at))
    elif isinstance(value, dict) and (objects := shape.allowing("object")):
        for key, each in value.items():
            if naming := [form for form in objects if key in form.get("properties", [key])]:
                yield from unknown_keys(each, shape.of(naming).at(key), (*path, key))
            else:
                yield (*path, key)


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

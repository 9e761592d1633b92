"""Reading a call's arguments as JSON that can mean only one thing."""

import json
from typing import Any

from envoy_flask.text import is_deeper_than, storable_json
from envoy_flask.tools.errors import Invalid


def parse_arguments(raw: str | dict[str, Any], max_depth: int) -> dict[str, Any]:
    """A fresh JSON object, or `Invalid`. No message quotes a value, which may be secret."""
    try:
        text = raw if isinstance(raw, str) else json.dumps(raw)
        # A call to a tool without parameters streams as nothing at all.
        value = json.loads(text.strip() or "{}", object_pairs_hook=_without_duplicates)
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

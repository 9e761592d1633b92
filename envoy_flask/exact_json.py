"""JSON whose numbers keep their digits on the way to a tool, where a float would round them."""

import json
from contextlib import suppress
from decimal import Decimal
from typing import Any


class LongNumber(float):
    """A float for a number that floats cannot hold exactly. `digits` has the original text."""

    digits: str

    @property
    def is_a_float(self) -> bool:
        """Whether it was only printed in full, as C prints 0.1 as 0.10000000000000001."""
        return _are_equal(f"{self:.17g}", self.digits)


def unquoted(text: str) -> str:
    """An object's JSON, where a model has wrapped it in a JSON string. Other text is unchanged."""
    if text.lstrip().startswith('"'):
        with suppress(ValueError):
            if (inner := str(json.loads(text))).lstrip().startswith("{"):
                return inner
    return text


def number(text: str) -> float:
    """For `parse_float`."""
    if _are_equal(repr(value := float(text)), text):
        return value
    long = LongNumber(value)
    long.digits = text
    return long


def dumps(value: Any, **options: Any) -> str:
    """As `json.dumps`, which has no way to write a number's own digits."""
    if isinstance(value, LongNumber):
        return value.digits
    if isinstance(value, dict):
        keys = sorted(value) if options.get("sort_keys") else value
        pairs = [f"{_key(key)}: {dumps(value[key], **options)}" for key in keys]
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join([dumps(item, **options) for item in value])}]"
    return json.dumps(value, **options)


def differ(one: Any, other: Any) -> bool:
    """To Python, 1 equals True, and two long decimals are equal if they round alike."""
    return one is not other and dumps(one, sort_keys=True) != dumps(other, sort_keys=True)


def spelt(value: Any) -> Any:
    """For a `Decimal` field, which takes text."""
    return value.digits if isinstance(value, LongNumber) else value


def holds_long_number(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(holds_long_number, value.values() if isinstance(value, dict) else value))
    return isinstance(value, LongNumber)


def _key(key: Any) -> str:
    return json.dumps(key if isinstance(key, str) else json.dumps(key))


def _are_equal(one: str, other: str) -> bool:
    # An exponent can be beyond even a Decimal.
    with suppress(ArithmeticError):
        return one == other or Decimal(one) == Decimal(other)
    return False

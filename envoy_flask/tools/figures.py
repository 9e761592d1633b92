"""The numbers in a call's arguments and facts, in a form that can be added up across calls."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import MAX_PREC, Context, Decimal
from functools import reduce
from typing import Any

from envoy_flask.tools.fields import Numeral, comparable

_UNROUNDED = Context(prec=MAX_PREC)
_PATH_CHARS = 200


def exact_sum(numbers: Iterable[Decimal]) -> Decimal:
    return reduce(_UNROUNDED.add, numbers, Decimal(0))


def times(number: Decimal, factor: int) -> Decimal:
    return _UNROUNDED.multiply(number, factor)


def largest(numbers: Iterable[Decimal]) -> Decimal:
    """The furthest from zero, since a debit of 1,000 matters more than a credit of 10."""
    return max(numbers, key=Decimal.copy_abs)


def figures_of(roots: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """By path. `is_text` marks digits in a string: only the tool can say that they are a number."""
    found = defaultdict(list)
    for root, whole in roots.items():
        for path, number in _numbers(root, whole):
            found[path].append(number)
    return {
        path: {
            "sum": str(exact_sum(map(Decimal, numbers))),
            "largest": str(largest(map(Decimal, numbers))),
            "is_text": all(isinstance(number, Numeral) for number in numbers),
        }
        for path, numbers in found.items()
    }


def _numbers(path: str, value: Any) -> Iterator[tuple[str, Decimal | Numeral]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _numbers(f"{path}.{key}"[:_PATH_CHARS], item)
    elif isinstance(value, list):
        for item in value:
            yield from _numbers(f"{path}.*"[:_PATH_CHARS], item)
    elif isinstance(number := comparable(value), Decimal | Numeral) and Decimal(number).is_finite():
        yield path, number

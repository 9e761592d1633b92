"""JSON Schema's patterns, matched by `regex`: it knows `\\p{L}`, and can be cut off.

The standard library's engine holds the whole process for as long as a pattern backtracks.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import regex
from jsonschema import ValidationError
from jsonschema.validators import extend

_SECONDS = 0.5
_NAMING = ("patternProperties", "additionalProperties", "unevaluatedProperties")
_left: ContextVar[list[float]] = ContextVar("left")


@contextmanager
def time_limit() -> Iterator[None]:
    """One allowance for all the matching in the block."""
    token = _left.set([_SECONDS])
    try:
        yield
    finally:
        _left.reset(token)


def matches(pattern: str, text: str) -> bool:
    """Raises `TimeoutError` when the time is up."""
    left, began = _left.get([_SECONDS]), time.thread_time()
    try:
        return bool(regex.search(pattern, text, timeout=max(left[0], 0), concurrent=True))
    except TimeoutError:
        problem = f"A value took too long to check against the pattern {pattern[:200]!r}."
        raise TimeoutError(f"{problem} It is unlikely to match.") from None
    finally:
        left[0] -= time.thread_time() - began


@cache
def with_safe_patterns(dialect: Any) -> Any:
    own = dialect.VALIDATORS
    keywords = {name: _by_name(own[name], name) for name in _NAMING if name in own}
    return extend(dialect, keywords | {"pattern": _pattern})  # type: ignore[no-untyped-call]


def _pattern(_: Any, pattern: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(instance, str) and not matches(pattern, instance):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _by_name(check: Callable[..., Any], keyword: str) -> Callable[..., Any]:
    """The library's own check, given the keys that match in place of the patterns."""

    def checked(
        validator: Any, value: Any, instance: Any, schema: Any
    ) -> Iterator[ValidationError]:
        patterns = schema.get("patternProperties")
        if not patterns or not isinstance(instance, dict):
            yield from check(validator, value, instance, schema)
            return
        found = [(key, each) for each in patterns for key in instance if matches(each, key)]
        if keyword == "patternProperties":
            for key, each in found:
                yield from validator.descend(instance[key], patterns[each], key, each)
        else:
            named = {key: True for key, _ in found} | schema.get("properties", {})
            plain = {key: schema[key] for key in schema if key != "patternProperties"}
            yield from check(validator, value, instance, plain | {"properties": named})

    return checked

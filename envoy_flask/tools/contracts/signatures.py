"""What a tool's body still takes, seen through decorators and `functools.partial`."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any


def open_parameters(body: Callable[..., Any]) -> list[inspect.Parameter]:
    """Without those that a partial binds, which `inspect.signature` would offer to the model."""
    if (bound := _partial_in(body)) is None:
        return list(inspect.signature(body).parameters.values())
    parameters = open_parameters(bound.func)
    taken = len(bound.args) + inspect.ismethod(body)
    by_position = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD][:taken]
    return [p for p in parameters if p.name not in (*by_position, *bound.keywords)]


def without_partials(body: Callable[..., Any]) -> Callable[..., Any]:
    """The function that has the annotations."""
    bound = _partial_in(body)
    return without_partials(bound.func) if bound else body


def is_unbound_method(body: Callable[..., Any]) -> bool:
    first = next(iter(open_parameters(body)), None)
    scope = getattr(without_partials(body), "__qualname__", "").rpartition(".")[0]
    is_in_a_class = bool(scope) and not scope.endswith("<locals>")
    return is_in_a_class and first is not None and first.name in ("self", "cls")


def _partial_in(body: Callable[..., Any]) -> partial[Any] | None:
    inner = inspect.unwrap(body, stop=lambda each: isinstance(each, partial))
    return inner if isinstance(inner, partial) else None

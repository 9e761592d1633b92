"""Whether a rule's conditions make sense: in themselves, and for the tools that it binds."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, Required, get_args

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

from envoy_flask import exact_json
from envoy_flask.forms import require
from envoy_flask.text import storable, suggestion
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.fields import Kinds, Numeral, comparable, kind_at, kind_of_value
from envoy_flask.tools.gate_values import CallerKind
from envoy_flask.tools.rules import ORDERINGS, PRESENCE, Condition, Operator, Period, Rule

MAX_VALUES, MAX_VALUE_CHARS = 1000, 500
_PATH = re.compile(r"(args|facts|state)(\.[^.\x00-\x1f]{1,100}){1,10}")
_PLAIN_FIELDS = ("person.id", "person.roles", "assistant", "caller", "marked")
_ANYTHING = ("any", "undeclared")
_IN_WORDS = {
    "number": "a number",
    "text": "text",
    "boolean": "true or false",
    "list": "a list",
    "object": "a group of fields",
}


@with_config(ConfigDict(extra="forbid", strict=True))
class ConditionDefinition(TypedDict, total=False):
    field: str
    sum: str
    count: bool
    per: str
    period: Period
    op: Required[Operator]
    value: Any
    other: str
    unit: str


def checked_condition(given: ConditionDefinition) -> ConditionDefinition:
    """A validator for what can be told without the tools."""
    condition = Condition(**given)
    subjects = [condition.field, condition.sum, condition.count or None]
    require(len(subjects) - subjects.count(None) == 1, "Give one of field, sum and count = true")
    for name in ("field", "sum", "per", "other"):
        path = getattr(condition, name)
        also = ("person", "owner") if name == "per" else ()
        require(
            path in (None, *also, *_PLAIN_FIELDS) or _PATH.fullmatch(path),
            f"There is no field {(path or '')[:100]!r}. Use args.NAME, facts.NAME, state.NAME, "
            + ", ".join([*also, *_PLAIN_FIELDS]),
        )
    if condition.is_total:
        require(condition.per and condition.period, "A total needs both per and period")
        require(condition.op in ORDERINGS, "Compare a total with <, <=, > or >=")
        require(len(condition.unit) <= 20, "A unit can have 20 characters")
    else:
        is_bare = given.keys().isdisjoint(("per", "period", "unit"))
        require(is_bare, "Only a sum or a count takes per, period and unit")
    sides = ("value" in given) + ("other" in given)
    if condition.op in PRESENCE:
        require(not sides, f"{condition.op!r} takes no value")
    else:
        require(sides == 1, "Give either a value or another field to compare with")
    if "value" not in given:
        return given
    if condition.op not in ("in", "not in"):
        return {**given, "value": _constant(condition.value)}
    is_list = isinstance(condition.value, list) and 0 < len(condition.value) <= MAX_VALUES
    require(is_list, f"{condition.op!r} takes a list of 1 to {MAX_VALUES:,} values")
    return {**given, "value": list(map(_constant, condition.value))}


def _constant(value: Any) -> Any:
    value = exact_json.spelt(value)
    require(isinstance(value, str | int | float), "A value is a number, text, true or false")
    require(not isinstance(value, float) or math.isfinite(value), "Give a finite number")
    require(len(str(value)) <= MAX_VALUE_CHARS, f"A value can have {MAX_VALUE_CHARS} characters")
    return storable(value) if isinstance(value, str) else value


def faults_of(rule: Rule, tools: Mapping[str, Tool]) -> list[tuple[int, str]]:
    """The position of each condition that does not fit an installed tool, and what is wrong."""
    found = (
        (position, fault)
        for position, condition in enumerate(rule.when)
        for name in rule.tools
        if name in tools
        for fault in _misfits(condition, name, tools[name].field_kinds)
    )
    return list(dict.fromkeys(found))


def _misfits(condition: Condition, tool: str, kinds: Kinds) -> Iterator[str]:
    for path in condition.paths:
        if (kind := kind_at(kinds, path)) is None:
            no_facts = path.startswith("facts.") and "facts" not in kinds
            hint = " It declares no facts." if no_facts else suggestion(path, kinds)
            yield f"The tool {tool} has no field {path}.{hint}"
            return
        if kind == "secret" and condition.op not in PRESENCE:
            yield f"{path} is secret, so a rule can only ask whether it is set."
            return
        if path == condition.per and (kind in ("list", "object") or "*" in path):
            yield f"A total needs a field with one value as its per, and {path} can hold several."
            return
    if condition.op not in PRESENCE:
        yield from _wrong_types(condition, kinds)


def _wrong_types(condition: Condition, kinds: Kinds) -> Iterator[str]:
    op, path = condition.op, condition.field or condition.sum
    kind = kind_at(kinds, path) if path else "number"
    if kind == "list" and op in ("in", "not in", "contains"):
        kind, op = kinds.get(f"{path}.*", "any"), "=" if op == "contains" else op
    wanted = "number" if op in ORDERINGS else kind if op in ("=", "!=", "in", "not in") else "text"
    if kind not in (wanted, *_ANYTHING) or kind in ("list", "object"):
        use = "summed" if condition.sum else f"compared by {condition.op!r}"
        yield f"{path} is {_IN_WORDS.get(kind or '', 'secret')}, which cannot be {use}."
    elif condition.other:
        yield from _wrong_other(condition, wanted, kinds)
    elif wanted not in _ANYTHING:
        values = condition.value if isinstance(condition.value, list) else [condition.value]
        for value in values:
            is_numeral = wanted == "number" and isinstance(comparable(value), Numeral)
            if not is_numeral and kind_of_value(comparable(value)) != wanted:
                yield f"{path or 'A count'} needs {_IN_WORDS[wanted or '']}, and {value!r} is not."
            elif path == "caller" and value not in get_args(CallerKind):
                yield f"A caller is one of {', '.join(get_args(CallerKind))}."


def _wrong_other(condition: Condition, wanted: str | None, kinds: Kinds) -> Iterator[str]:
    other = condition.other or ""
    kind = kind_at(kinds, other)
    is_list = kind == "list" or "*" in other
    if kind not in _ANYTHING and is_list != (condition.op in ("in", "not in")):
        yield f"{other} is {'a' if is_list else 'no'} list, so {condition.op!r} cannot take it."
        return
    kind = kinds.get(f"{other}.*", "any") if kind == "list" else kind
    if wanted not in _ANYTHING and kind not in (wanted, *_ANYTHING):
        yield f"{other} has to be {_IN_WORDS[wanted or '']} for this comparison, and is not."

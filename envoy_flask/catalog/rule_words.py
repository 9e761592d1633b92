"""A rule as a sentence, in pieces that a page can set off from one another."""

import unicodedata
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from envoy_flask.catalog.definitions import RuleDefinition
from envoy_flask.tools.fields import comparable
from envoy_flask.tools.rules import ORDERINGS, PRESENCE, Condition, Rule

OPERATORS = {
    ">": "is over",
    ">=": "is at least",
    "<": "is under",
    "<=": "is at most",
    "=": "is",
    "!=": "is not",
    "in": "is one of",
    "not in": "is not one of",
    "contains": "contains",
    "starts with": "starts with",
    "ends with": "ends with",
    "is set": "is set",
    "is missing": "is missing",
}
PERIODS = {"hour": "in the last hour", "day": "today", "week": "this week", "month": "this month"}
_NAMES = {
    "person.id": "requester’s id",
    "person.roles": "requester’s list of roles",
    "caller": "kind of caller",
    "marked": "mark for outsiders’ text",
}
_ROOTS = {"args": "given ", "state": "remembered "}


class Piece(NamedTuple):
    text: str
    kind: str = ""
    """`tool`, `field`, `value` or `effect`. Empty for the words between those."""


Phrase = list[Piece]


def sentence(key: str, values: Mapping[str, Any]) -> Phrase:
    """The values may be a draft's, or those of an old change that lacks today's fields."""
    rule = Rule.saved_as(key, RuleDefinition.model_construct(**values))
    tools = _listed(([Piece(name or "…", "tool")] for name in rule.tools), "or")
    effects = _listed(([Piece(each, "effect")] for each in _effects(rule)), "and")
    opening = [Piece("Every call of ")]
    if rule.when:
        opening = [Piece("When "), *_listed(map(clause, rule.when), "and"), Piece(", a call of ")]
    return [*opening, *tools, Piece(" "), *(effects or [Piece("…")]), Piece(".")]


def clause(condition: Condition) -> Phrase:
    subject = _total(condition) if condition.is_total else _field(condition.field or "")
    verb = Piece(f" {OPERATORS[condition.op]}")
    if condition.op in PRESENCE:
        return [*subject, verb]
    if condition.other:
        return [*subject, verb, Piece(" "), *_field(condition.other)]
    values = condition.value if isinstance(condition.value, list) else [condition.value]
    shown = ([Piece(_value(each, condition), "value")] for each in values)
    return [*subject, verb, Piece(" "), *_listed(shown, "or")]


def plain(phrase: Phrase) -> str:
    return "".join(piece.text for piece in phrase)


def name_of(path: str, *, quoted: bool = False) -> str:
    """`args.items.*.unit_price` is "given items › unit price".

    A tool's own title for a field need not be a noun, so a sentence has it `quoted`.
    """
    root, _, rest = path.partition(".")
    steps = [step.replace("_", " ") for step in rest.split(".") if step != "*"]
    title = " › ".join(steps) or root
    name = _NAMES.get(path) or _ROOTS.get(root, "") + (f"“{title}”" if quoted else title)
    return f"{name} (any item)" if "*" in path else name


def _effects(rule: Rule) -> Iterable[str]:
    if rule.roles:
        yield f"is only for the role {' or '.join(sorted(rule.roles))}"
    if rule.deny:
        yield "is denied"
    if rule.always_ask:
        yield "needs the requester’s confirmation"
    if rule.approvers:
        yield f"needs approval by {' and '.join(rule.approvers)}"
    if rule.untrusted:
        yield "counts as bringing outsiders’ text in"
    if rule.sends:
        yield "counts as sending data out"


def _field(path: str) -> Phrase:
    name = Piece(name_of(path, quoted=True), "field")
    return [name] if name.text.startswith("“") else [Piece("the "), name]


def _total(total: Condition) -> Phrase:
    what = f"total of {plain(_field(total.sum))}" if total.sum else "number of calls"
    whose = {"person": "each person", "owner": "everyone together"}.get(total.per or "")
    whose = whose or f"each {name_of(total.per or '', quoted=True)}"
    return [Piece("the "), Piece(f"{what} for {whose} {PERIODS[total.period or 'day']}", "field")]


def _value(value: Any, condition: Condition) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value in (None, ""):
        return "…" if value is None else "empty"
    number = comparable(value, "number" if condition.op in ORDERINGS else "text")
    if not isinstance(number, Decimal):
        return f"“{value}”"
    figure, unit = f"{number:,f}" if condition.op in ORDERINGS else f"{number:f}", condition.unit
    is_currency = len(unit) == 1 and unicodedata.category(unit) == "Sc"
    return f"{unit}{figure}" if is_currency else f"{figure} {unit}".rstrip()


def _listed(phrases: Iterable[Phrase], last_joint: str) -> Phrase:
    items, joined = list(phrases), list[Piece]()
    for position, phrase in enumerate(items):
        if position:
            joined.append(Piece(f" {last_joint} " if position == len(items) - 1 else ", "))
        joined += phrase
    return joined

"""Trying rules on a call: which of them match, on what values, and what it adds to their totals.

A comparison that cannot be made holds. So a missing value never lets a call slip past a rule.
"""

import json
import operator
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from decimal import MAX_PREC, Context, Decimal
from functools import reduce
from typing import Any

from envoy_flask.tools.fields import Doubt, Fields, Numeral, comparable, kind_of_value
from envoy_flask.tools.gate_values import Grounds, Match, Request, Share, Used
from envoy_flask.tools.masking import MASK
from envoy_flask.tools.rules import ORDERINGS, PRESENCE, Condition, Rule, digest

EXACT = Context(prec=MAX_PREC)
"""For adding amounts, which the default context would round at 28 digits."""
_SHOWN_CHARS = 200
_DURING = {"hour": "in the last hour", "day": "today", "week": "this week", "month": "this month"}
_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "contains": operator.contains,
    "starts with": str.startswith,
    "ends with": str.endswith,
}


def grounds_of(request: Request, rules: Sequence[Rule], used: Mapping[str, Used]) -> Grounds:
    """`used` has the totals before this call, by the keys of its `shares`."""
    if not rules:
        return Grounds(request.facts)
    call = Matcher(request, used)
    covering = [rule for rule in rules if call.is_covered_by(rule)]
    matches = (call.match(rule) for rule in covering if call.is_caught_by(rule))
    standings = (
        line
        for rule in covering
        for series, total in rule.totals
        if not rule.watch and (line := call.standing(rule, series, total))
    )
    return Grounds(request.facts, tuple(matches), tuple(dict.fromkeys(standings)))


def shares(request: Request, rules: Sequence[Rule]) -> tuple[Share, ...]:
    """What the call would add to each total that covers it."""
    if not (counting := [rule for rule in rules if rule.totals]):
        return ()
    return Matcher(request, {}).shares(counting)


class Matcher:
    """One call's values, each worked out once. `used` may be replaced as the totals move."""

    def __init__(self, request: Request, used: Mapping[str, Used]) -> None:
        self.request, self.fields, self.used = request, Fields(request), used
        self._shares: dict[tuple[str, str], Share] = {}

    def shares(self, rules: Sequence[Rule]) -> tuple[Share, ...]:
        found = {}
        for rule in rules:
            for series, total in rule.totals if rule.totals and self.is_covered_by(rule) else ():
                with suppress(Doubt):
                    share = self.share(rule, series, total)
                    found[share.key] = share
        return tuple(found.values())

    def is_covered_by(self, rule: Rule) -> bool:
        if rule.when and self.request.arguments is None:
            return False
        return all(self._holds(self._compares, each) for each in rule.filters)

    def is_caught_by(self, rule: Rule) -> bool:
        if not (rule.deny or rule.asks):
            return self._lacks_role(rule)
        return all(self._holds(self._passes, rule, *each) for each in rule.totals)

    def match(self, rule: Rule) -> Match:
        values, doubts, facts = {}, [], []
        for condition in rule.when:
            for path in condition.paths:
                with suppress(Doubt):
                    values[path] = _shown(self.fields.whole(path))
                    if path.startswith("facts."):
                        facts.append(_spelt(self.fields.whole(path)))
        checks: list[tuple[Any, ...]] = [(self._compares, each) for each in rule.filters]
        for check, *given in [*checks, *((self._passes, rule, *each) for each in rule.totals)]:
            try:
                check(*given)
            except Doubt as doubt:
                doubts.append(f"The rule applies because {doubt}.")
        return Match(
            rule.key,
            "denied" if rule.deny or self._lacks_role(rule) else "asked",
            " ".join([self._message(rule), *dict.fromkeys(doubts)]),
            values or None,
            digest(facts) if facts else "",
            rule.watch,
        )

    def share(self, rule: Rule, series: str, total: Condition) -> Share:
        if (share := self._shares.get((rule.key, series))) is None:
            share = self._shares[rule.key, series] = self._share(rule, series, total)
        return share

    def _share(self, rule: Rule, series: str, total: Condition) -> Share:
        amount = Decimal(1)
        if total.sum:
            amounts = [_number(each, total.sum) for each in self.fields.each(total.sum)]
            amount = reduce(EXACT.add, (each for each in amounts if each > 0), Decimal(0))
        if total.per == "person":
            whose = self.request.user_id or self.request.visitor_id or ""
        elif total.per == "owner":
            whose = ""
        else:
            value = _known(self.fields.whole(total.per or ""), total.per)
            if isinstance(value, list | dict):
                raise Doubt(f"{total.per} is not one value")
            whose = _spelt(value)
        limit = total.value if rule.is_hourly_limit else None
        return Share(series, whose, total.period or "hour", amount, limit)

    def standing(self, rule: Rule, series: str, total: Condition) -> str | None:
        """Such as "$1,850 of $2,000 today", without this call."""
        with suppress(Doubt):
            used = self._used(self.share(rule, series, total)).amount
            unit, bound = total.unit or ("calls" if total.count else ""), self._bound(total)
            if len(unit) == 1 and unicodedata.category(unit) == "Sc":
                amounts = f"{unit}{_figure(used)} of {unit}{_figure(bound)}"
            else:
                amounts = f"{_figure(used)} of {_figure(bound)} {unit}".rstrip()
            return f"{amounts} {_DURING[total.period or 'hour']}"
        return None

    def _holds(self, check: Callable[..., bool], *given: Any) -> bool:
        try:
            return check(*given)
        except Doubt:
            return True

    def _compares(self, condition: Condition) -> bool:
        path, op = condition.field or "", condition.op
        values = self.fields.each(path)
        if op in PRESENCE:
            is_set = [value is not None for value in values]
            return any(is_set) if op == "is set" else not (is_set and all(is_set))
        other = self._other(condition)
        return any(_test(op, _known(value, path), other, path) for value in values)

    def _passes(self, rule: Rule, series: str, total: Condition) -> bool:
        share = self.share(rule, series, total)
        with_call = EXACT.add(self._used(share).amount, share.amount)
        return _TESTS[total.op](with_call, self._bound(total))

    def _other(self, condition: Condition) -> Any:
        if condition.other is None:
            return comparable(condition.value)
        return _known(self.fields.whole(condition.other), condition.other)

    def _bound(self, total: Condition) -> Decimal:
        return _number(self._other(total), total.other)

    def _used(self, share: Share) -> Used:
        return self.used.get(share.key) or Used()

    def _lacks_role(self, rule: Rule) -> bool:
        return bool(rule.roles) and rule.roles.isdisjoint(self.request.roles)

    def _message(self, rule: Rule) -> str:
        if rule.is_hourly_limit:
            return f"{rule.message} {self._used(self.share(rule, *rule.totals[0])).resets}".rstrip()
        if rule.message:
            return rule.message
        if self._lacks_role(rule):
            return f"An admin has limited the tool to the role {' or '.join(sorted(rule.roles))}."
        if rule.deny:
            return f"An admin's rule, {rule.key}, refuses this call."
        if rule.when:
            return f"An admin's rule, {rule.key}, requires approval for this call."
        return "An admin requires approval for this tool."


def _test(op: str, value: Any, other: Any, path: str) -> bool:
    if op in ("in", "not in"):
        if not isinstance(other, list):
            raise Doubt(f"{path} is not compared with a list")
        items = value if isinstance(value, list) else [value]
        among = [any(_test("=", item, each, path) for each in other) for item in items]
        if op == "in":
            return any(among)
        # The model writes the arguments, and could add one allowed item to any others.
        return not any(among) or (path.startswith("args.") and not all(among))
    if op == "contains" and isinstance(value, list):
        return any(_test("=", item, other, path) for item in value)
    if op in ORDERINGS or isinstance(value, Decimal) or isinstance(other, Decimal):
        value, other = (Decimal(it) if isinstance(it, Numeral) else it for it in (value, other))
    kind, other_kind = kind_of_value(value), kind_of_value(other)
    wanted = "number" if op in ORDERINGS else kind if op in ("=", "!=") else "text"
    if not kind == other_kind == wanted:
        raise Doubt(f"{path} and what it is compared with are not both of the type {wanted}")
    return _TESTS[op](value, other)


def _known(value: Any, path: str | None) -> Any:
    for each in value if isinstance(value, list) else [value]:
        if each is None:
            raise Doubt(f"{path} is missing")
        if isinstance(each, str) and MASK in each:
            raise Doubt(f"{path} is secret")
    return value


def _number(value: Any, path: str | None) -> Decimal:
    if not isinstance(_known(value, path), Decimal | Numeral):
        raise Doubt(f"{path} is not a number")
    return Decimal(value)


def _spelt(value: Any) -> str:
    """The same for 7, 7.0 and "7", which two tools may each use for one customer."""
    if isinstance(value, Decimal):
        return f"{EXACT.normalize(value):f}"
    if isinstance(value, list):
        return f"[{', '.join(map(_spelt, value))}]"
    return str(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _shown(value: Any) -> str:
    text = "missing" if value is None else f"{value:f}" if isinstance(value, Decimal) else None
    text = text or _spelt(value)
    return text if len(text) <= _SHOWN_CHARS else text[: _SHOWN_CHARS - 1] + "…"


def _figure(amount: Decimal) -> str:
    whole, _, fraction = f"{amount:,f}".partition(".")
    return f"{whole}.{fraction.rstrip('0'):0<2}" if fraction.strip("0") else whole

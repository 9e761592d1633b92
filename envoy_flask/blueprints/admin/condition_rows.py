"""One condition as a row of the rule editor: what its controls offer, and what they come to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, get_args

from envoy_flask.catalog.rule_fields import Offered
from envoy_flask.catalog.rule_words import OPERATORS, name_of
from envoy_flask.forms import misspelt_number
from envoy_flask.tools.fields import Numeral, comparable
from envoy_flask.tools.gate_values import CallerKind
from envoy_flask.tools.rules import ORDERINGS, PRESENCE

COUNT, SUM = "count", "sum:"
_LISTS = ("in", "not in")
_OPERATORS_FOR = {
    "total": (">", ">=", "<", "<="),
    "number": (">", ">=", "<", "<=", "=", "!=", *_LISTS, *PRESENCE),
    "text": ("=", "!=", *_LISTS, "contains", "starts with", "ends with", *PRESENCE),
    "boolean": ("=", "!=", *PRESENCE),
    "list": ("contains", *_LISTS, *PRESENCE),
    "secret": PRESENCE,
}
_OF_LISTS = {"in": "has any of", "not in": "has none of"}
_TRUTHS = {"yes": True, "no": False}


@dataclass(frozen=True)
class Entries:
    """What a row's controls hold. A path that ends in a dot is completed by a typed name."""

    subject: str = ""
    subject_name: str = ""
    op: str = ""
    other: str = ""
    other_name: str = ""
    value: str = ""
    per: str = "person"
    period: str = "day"
    unit: str = ""

    @classmethod
    def posted(cls, form: Mapping[str, str], position: int) -> "Entries":
        names = {each.name: f"when.{position}.{each.name}" for each in fields(cls)}
        given = {name: form[control] for name, control in names.items() if control in form}
        return cls(**{name: text.replace("\r\n", "\n") for name, text in given.items()})

    @classmethod
    def of(cls, condition: Mapping[str, Any]) -> "Entries":
        total = f"{SUM}{condition['sum']}" if "sum" in condition else COUNT
        value = condition.get("value", "")
        values = value if isinstance(value, list) else [value]
        words = (("no", "yes")[each] if isinstance(each, bool) else str(each) for each in values)
        kept = ("op", "other", "per", "period", "unit")
        return cls(
            condition.get("field", total),
            value="\n".join(words),
            **{name: condition[name] for name in kept if name in condition},
        )


@dataclass(frozen=True)
class Row:
    entries: Entries
    offered: Mapping[str, Offered] = field(repr=False)

    def settled(self) -> "Row":
        """With a comparison that suits its subject, which may just have been changed."""
        if self.entries.op in self.operators:
            return self
        op = next(iter(self.operators))
        return replace(self, entries=replace(self.entries, op=op))

    @property
    def is_total(self) -> bool:
        return self.entries.subject == COUNT or self.entries.subject.startswith(SUM)

    @property
    def about(self) -> Offered:
        path = _completed(self.entries.subject.removeprefix(SUM), self.entries.subject_name)
        return self.offered.get(path) or Offered(path, "any")

    @property
    def operators(self) -> dict[str, str]:
        kind = "total" if self.is_total else self.about.kind
        words = OPERATORS | (_OF_LISTS if kind == "list" else {})
        return {op: words[op] for op in _OPERATORS_FOR.get(kind, ("=", *OPERATORS))}

    @property
    def compares(self) -> bool:
        return self.entries.op not in PRESENCE

    @property
    def takes_list(self) -> bool:
        return self.entries.op in _LISTS

    @property
    def value_kind(self) -> str:
        if self.entries.op in ORDERINGS:
            return "number"
        return self.about.item_kind if self.about.kind == "list" else self.about.kind

    @property
    def choices(self) -> tuple[str, ...]:
        """All the values that there are, where they are few."""
        if self.value_kind == "boolean":
            return tuple(_TRUTHS)
        return get_args(CallerKind) if self.about.path == "caller" else ()

    @property
    def others(self) -> list[Offered]:
        """The fields that the subject can be compared with."""

        def fits(other: Offered) -> bool:
            kind = other.item_kind if other.kind == "list" else other.kind
            is_list = other.kind == "list" or "*" in other.path
            is_alike = kind == self.value_kind or {kind, self.value_kind} & {"any", "undeclared"}
            return bool(is_alike) and is_list == self.takes_list and kind != "secret"

        return [it for it in self.offered.values() if it.path != self.entries.subject and fits(it)]

    @property
    def problem(self) -> str | None:
        """What is still to be filled in, or is mistyped."""
        entries = self.entries
        if self.about.path.endswith(".") or self._other.endswith("."):
            return "Enter the field's name."
        if not self.compares or self._other:
            return None
        if not entries.value.strip():
            return f"Enter what to compare {'the total' if self.is_total else 'it'} with."
        for text in self._typed if self.value_kind == "number" else ():
            if not isinstance(comparable(text), Numeral):
                return misspelt_number(text) or "Enter a number, such as 12.50."
        return None

    @property
    def condition(self) -> dict[str, Any]:
        entries = self.entries
        made: dict[str, Any] = {"field": self.about.path}
        if self.is_total:
            made = {"count": True} if entries.subject == COUNT else {"sum": self.about.path}
            made |= {"per": entries.per, "period": entries.period}
            made |= {"unit": entries.unit.strip()} if entries.unit.strip() else {}
        made["op"] = entries.op
        if not self.compares:
            return made
        if self._other:
            return made | {"other": self._other}
        values = [self._constant(text) for text in self._typed]
        return made | {"value": (values if self.takes_list else values[0]) if values else None}

    def label_of(self, choice: str) -> str:
        """For a saved choice that is no longer on offer."""
        name = name_of(choice.removeprefix(SUM))
        return f"total {name}" if choice.startswith(SUM) else name

    @property
    def _other(self) -> str:
        return _completed(self.entries.other, self.entries.other_name) if self.compares else ""

    @property
    def _typed(self) -> list[str]:
        lines = self.entries.value.split("\n") if self.takes_list else [self.entries.value]
        return [line.strip() for line in lines if line.strip()]

    def _constant(self, text: str) -> Any:
        if self.value_kind == "boolean":
            return _TRUTHS.get(text, text)
        if self.value_kind == "number" and re.fullmatch(r"-?[0-9]{1,15}", text):
            return int(text)
        # Any other number stays text, which keeps its digits.
        return text


def _completed(path: str, name: str) -> str:
    return path + name.strip() if path.endswith(".") else path

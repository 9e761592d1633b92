"""An admin's rules, as the gate reads them. `matching.py` tries them on a call."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any, Literal

Period = Literal["hour", "day", "week", "month"]
Operator = Literal[
    "=",
    "!=",
    "<",
    "<=",
    ">",
    ">=",
    "in",
    "not in",
    "contains",
    "starts with",
    "ends with",
    "is set",
    "is missing",
]
ORDERINGS = ("<", "<=", ">", ">=")
PRESENCE = ("is set", "is missing")


@dataclass(frozen=True)
class Condition:
    """Compares a `field`, or a total of calls, with a constant `value` or an `other` field."""

    op: Operator
    field: str | None = None
    value: Any = None
    other: str | None = None
    sum: str | None = None
    count: bool = False
    per: str | None = None
    period: Period | None = None
    unit: str = ""
    """How to show a total, such as `$` or `seats`."""

    @property
    def is_total(self) -> bool:
        return self.field is None

    @property
    def paths(self) -> list[str]:
        """Every field that it reads."""
        per = None if self.per in ("person", "owner") else self.per
        return [path for path in (self.field, self.sum, per, self.other) if path]


@dataclass(frozen=True)
class Rule:
    key: str = ""
    tools: tuple[str, ...] = ()
    when: tuple[Condition, ...] = ()
    always_ask: bool = False
    approvers: tuple[str, ...] = ()
    deny: bool = False
    message: str = ""
    watch: bool = False
    roles: frozenset[str] = frozenset()
    untrusted: bool = False
    sends: bool = False
    is_hourly_limit: bool = False
    """A limit on attempts, so a call that fails counts too."""

    @classmethod
    def saved_as(cls, key: str, saved: Any) -> "Rule":
        """From its row or its definition."""
        return cls(
            key,
            tuple(saved.tools or [key]),
            tuple(Condition(**each) for each in saved.when),
            always_ask=saved.consent == "always",
            approvers=roles_named(saved.approver),
            deny=saved.deny,
            message=saved.message,
            watch=saved.watch,
            roles=frozenset(saved.roles),
            untrusted=saved.untrusted,
            sends=saved.sends,
        )

    @classmethod
    def hourly_limit(cls, tool: str, calls: int) -> "Rule":
        over = Condition(">", value=calls, count=True, per="person", period="hour")
        message = f"The limit on {tool} is reached: {calls:,} an hour for each person."
        key = f"hourly-limit:{tool}"
        return cls(key, (tool,), (over,), deny=True, message=message, is_hourly_limit=True)

    @property
    def asks(self) -> bool:
        return self.always_ask or bool(self.approvers)

    @cached_property
    def filters(self) -> tuple[Condition, ...]:
        """The conditions that say which calls its totals cover."""
        return tuple(each for each in self.when if not each.is_total)

    @cached_property
    def totals(self) -> tuple[tuple[str, Condition], ...]:
        """Each after the name of its series, which says what is added up and nothing else.

        So renaming a rule, or changing its bound or its effect, keeps the totals.
        """
        covered = sorted(self.tools), sorted(repr(astuple(each)) for each in self.filters)
        return tuple(
            (
                self.key if self.is_hourly_limit else digest([covered, it.sum, it.per, it.period]),
                it,
            )
            for it in self.when
            if it.is_total
        )

    @cached_property
    def reads_state(self) -> bool:
        return any(path.startswith("state.") for each in self.when for path in each.paths)


RulesByTool = Mapping[str, tuple[Rule, ...]]


def by_tool(rules: Iterable[Rule]) -> RulesByTool:
    found: dict[str, list[Rule]] = {}
    for rule in sorted(rules, key=lambda rule: rule.key):
        for tool in rule.tools:
            found.setdefault(tool, []).append(rule)
    return {tool: tuple(binding) for tool, binding in found.items()}


def roles_named(approver: str | Iterable[str] | None) -> tuple[str, ...]:
    """An `approver` is one role, or several that all have to approve."""
    return (approver,) if isinstance(approver, str) else tuple(dict.fromkeys(approver or ()))


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]

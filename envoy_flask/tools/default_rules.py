"""Rules that come with a tool. Each binds every owner who has saved no rule with its key.

They are part of the tool, so no failure to load and no forgotten set-up step can leave it without.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from envoy_flask.tools.errors import DeclarationError
from envoy_flask.tools.fields import Kinds, kind_at
from envoy_flask.tools.rules import PRESENCE, Condition, Operator, Rule, RulesByTool, roles_named


class _Comparison(BaseModel):
    """No total: one has to be filled from the ledger, which happens when a rule is saved."""

    model_config = ConfigDict(extra="forbid", strict=True)

    field: str
    op: Operator
    value: str | bool | int | float | list[str | bool | int | float] | None = None
    other: str | None = None


class DefaultRule(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    when: list[_Comparison] = []
    consent: Literal["always"] | None = None
    approver: str | list[str] | None = None
    deny: bool = False
    message: str = ""

    def for_gate(self, key: str, tool: str) -> Rule:
        return Rule(
            key,
            (tool,),
            tuple(Condition(**each.model_dump()) for each in self.when),
            always_ask=bool(self.consent),
            approvers=roles_named(self.approver),
            deny=self.deny,
            message=self.message,
        )

    def faults(self, kinds: Kinds) -> Iterable[str]:
        if self.deny == bool(self.consent or self.approver):
            yield "it has to either ask or deny"
        for each in self.when:
            for path in filter(None, (each.field, each.other)):
                if kind_at(kinds, path) is None:
                    yield f"the tool has no field {path}"
            if (each.value is not None) + (each.other is not None) != (each.op not in PRESENCE):
                yield f"{each.field} has nothing to compare with, or too much"


def read_defaults(tool: str, declared: Mapping[str, Any], kinds: Kinds) -> dict[str, DefaultRule]:
    """By key. A key starts with the tool's name, so that two plugins' rules cannot clash."""
    rules = {}
    for name, fields in declared.items():
        try:
            rule = rules[f"{tool}.{name}"] = DefaultRule.model_validate(fields)
            faults = list(rule.faults(kinds))
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, it['loc']))}: {it['msg']}" for it in error.errors()]
        if faults:
            raise DeclarationError(
                f"The default rule {name!r} of tool {tool!r} is wrong: {'; '.join(faults)}.",
                "Give it `when` (with no totals), `consent`, `approver`, `deny` and `message`.",
            )
    return rules


def with_defaults(saved: RulesByTool, defaults: Sequence[Rule]) -> RulesByTool:
    if not defaults:
        return saved
    replaced = {rule.key for rules in saved.values() for rule in rules}
    merged = dict(saved)
    for rule in defaults:
        if rule.key not in replaced:
            [tool] = rule.tools
            merged[tool] = tuple(sorted((*merged.get(tool, ()), rule), key=lambda it: it.key))
    return merged

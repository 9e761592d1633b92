"""A requested change to the catalog, and the errors that reject it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from envoy_flask.catalog.definitions import KINDS, Definition, RuleDefinition
from envoy_flask.db.tables.change import Change
from envoy_flask.errors import BadInput, Conflict
from envoy_flask.forms import amended

_FAULTS_TOLD = 20


@dataclass(frozen=True)
class Fault:
    kind: str
    name: str
    field: str
    """Empty where it is about the whole. `key` is the name of the thing itself."""
    message: str

    def __str__(self) -> str:
        place = f", {self.field}" if self.field not in ("", "key") else ""
        return f"{self.kind.capitalize()} {self.name[:100]!r}{place}: {self.message}"


class Rejected(BadInput):
    """Every fault that was found. Nothing was saved."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        lines = [str(fault) for fault in faults[:_FAULTS_TOLD]]
        if len(faults) > _FAULTS_TOLD:
            lines.append(f"There are {len(faults) - _FAULTS_TOLD} more faults.")
        self.faults = faults
        super().__init__("\n".join(lines), fields=self.about(faults[0].kind, faults[0].name))

    def about(self, kind: str, name: str) -> dict[str, str]:
        """The first message for each field of one thing."""
        own = (fault for fault in self.faults if (fault.kind, fault.name) == (kind, name))
        return {fault.field: fault.message for fault in reversed(list(own)) if fault.field}


class Stale(Conflict):
    """Someone else changed the same thing after it was read. Nothing was saved."""

    def __init__(self, change: Change) -> None:
        super().__init__(
            f"{change.actor_name} {change.action} the {change.kind} {change.name!r} "
            "after you read it. Nothing was saved."
        )


@dataclass(frozen=True)
class Edit:
    kind: str
    name: str
    values: Mapping[str, Any] | None
    """The definition, not yet checked. None deletes it."""
    new: bool = False
    """It must not exist yet."""
    amends: bool = False
    """`values` has only the fields to change, as in a PUT."""

    def applied_to(self, saved: Mapping[str, Any] | None) -> "Edit":
        """With all of its values, if it amends."""
        if not self.amends or self.values is None:
            return self
        defaults = {"name": self.name} if self.kind == "assistant" else {}
        return replace(self, values=defaults | amended(KINDS[self.kind], saved or {}, self.values))

    def parse(self) -> Definition | None:
        if self.values is None:
            return None
        try:
            parsed = KINDS[self.kind].model_validate(self.values)
        except ValidationError as error:
            found = KINDS[self.kind].faults(error)
            faults = [self._fault(path, problem) for path, problem in found]
            raise Rejected(faults) from None
        if not isinstance(parsed, RuleDefinition):
            return parsed
        if parsed.tools == [self.name]:
            parsed = parsed.model_copy(update={"tools": []})
        if faults := [self._fault([field], problem) for field, problem in parsed.contradictions()]:
            raise Rejected(faults)
        return None if parsed.is_empty else parsed

    def _fault(self, path: list[str], problem: str) -> Fault:
        if path[0] == "when" and path[1:]:
            problem = about_condition(int(path[1]), ": ".join([*path[2:3], problem]))
        elif self.kind == "case" and path[1:]:
            place = " ".join(f"#{int(part) + 1}" if part.isdecimal() else part for part in path[1:])
            problem = f"{place}: {problem}"
        return Fault(self.kind, self.name, path[0], problem)


def about_condition(position: int, problem: str) -> str:
    return f"Condition {position + 1}: {problem}"

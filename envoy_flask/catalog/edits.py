"""A requested change to the catalog, and the errors that reject it."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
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
            faults = [Fault(self.kind, self.name, path[0], problem) for path, problem in found]
            raise Rejected(faults) from None
        return None if isinstance(parsed, RuleDefinition) and parsed.is_empty else parsed


def suggestion(name: str, known: Iterable[str]) -> str:
    """A "did you mean" sentence for an unknown name, or an empty string."""
    close = difflib.get_close_matches(name[:100], known, n=1, cutoff=0.75)
    return f" Did you mean {close[0]!r}?" if close else ""

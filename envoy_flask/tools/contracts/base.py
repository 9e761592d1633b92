"""What a tool takes and gives, however that was declared.

`annotated.py` fills this in from type annotations, and `schemas.py` from JSON Schema.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

from envoy_flask.json_schema import Schema
from envoy_flask.text import head_and_tail, storable
from envoy_flask.tools.context import ToolContext
from envoy_flask.tools.errors import Invalid
from envoy_flask.tools.masking import Masker

MAX_FAULTS_LISTED = 10


class Contract(ABC):
    def __init__(self, input_schema: Schema, output_schema: Schema | None) -> None:
        self.input_schema = input_schema
        self.output_schema = output_schema
        self.masker = Masker(input_schema)

    @abstractmethod
    def check(self, given: dict[str, Any]) -> dict[str, Any]:
        """The arguments to store: JSON, coerced, with defaults. Raises `Invalid`."""

    @abstractmethod
    def load(self, stored: dict[str, Any]) -> dict[str, Any]:
        """Fresh values for the tool, equal to the stored ones. Raises `Invalid` otherwise."""

    @abstractmethod
    def call(self, ctx: ToolContext, values: dict[str, Any]) -> Any:
        """Run the body on what `load` gave."""

    @abstractmethod
    def dump(self, returned: Any) -> Any:
        """What the body returned, as JSON. Raises if it breaks the output schema."""


def invalid_arguments(faults: Iterable[tuple[Sequence[str | int], str]]) -> Invalid:
    """One error from the path and message of each fault."""
    lines = [
        head_and_tail(f"{'.'.join(map(str, path))}: {message}" if path else message, 300)
        for path, message in faults
    ]
    if len(lines) > MAX_FAULTS_LISTED:
        lines[MAX_FAULTS_LISTED:] = [f"and {len(lines) - MAX_FAULTS_LISTED} more"]
    return Invalid(storable(f"The arguments are not valid. {'; '.join(lines).rstrip('.')}."))


def changed_since_stored() -> Invalid:
    return Invalid(
        "The call did not run, because the tool would get other values than those stored. "
        "Either the tool was changed meanwhile, or one of its validators alters a value "
        "each time it sees it."
    )

"""The controls that a schema calls for, in a `Question`'s form and in the form for arguments."""

from dataclasses import dataclass
from typing import Literal

from envoy_flask.json_schema import Shape


@dataclass(frozen=True)
class Control:
    name: str
    shape: Shape
    required: bool

    @property
    def kind(self) -> Literal["choice", "choices", "text", "number", "json"]:
        types = self.shape.types - {"null"}
        if self.shape.choices:
            return "choice"
        if types == {"array"} and self.shape.at(0).choices:
            return "choices"
        if not types or not types <= {"string", "integer", "number"}:
            return "json"
        return "text" if "string" in types else "number"

    @property
    def may_be_left_out(self) -> bool:
        """Whether the value can be absent. One that has a default never is."""
        return not self.required and not any("default" in part for part in self.shape.parts)


def controls_of(shape: Shape) -> list[Control]:
    """One for each property of an object."""
    required = shape.as_object.get("required")
    return [
        Control(name, shape.of([schema]), isinstance(required, list) and name in required)
        for name, schema in shape.as_object.get("properties", {}).items()
    ]

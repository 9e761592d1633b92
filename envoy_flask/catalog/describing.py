"""A tool's declaration in words, for an admin who has not read its code."""

import inspect
from dataclasses import dataclass
from typing import Any

from envoy_flask.json_schema import Schema, Shape, types_of
from envoy_flask.tools.controls import Control, controls_of
from envoy_flask.tools.declaring import Tool

_CHOICES_SHOWN = 6


@dataclass(frozen=True)
class Described:
    tool: Tool

    @property
    def arguments(self) -> list[tuple[Control, str]]:
        """Each with its type in words."""
        return [(each, _type_of(each.shape)) for each in controls_of(Shape(self.tool.input_schema))]

    @property
    def permit(self) -> str:
        if self.tool.permit is not None:
            return _in_words(self.tool.permit, "Its code decides for each person.")
        return "Everyone, visitors too." if self.tool.public else "Everyone who is signed in."

    @property
    def consent(self) -> str:
        if callable(self.tool.consent):
            return _in_words(self.tool.consent, "Its code decides for each call.")
        return "It always asks." if self.tool.may_ask else "It never asks."


def _in_words(rule: Any, lead: str) -> str:
    documented = inspect.isroutine(rule) and inspect.getdoc(rule)
    return f"{lead} {documented.splitlines()[0]}" if documented else lead


def _type_of(shape: Shape, depth: int = 0) -> str:
    kinds = dict.fromkeys(_kind_of(each, shape, depth) for each in shape.alternatives)
    return " or ".join(kind for kind in kinds if kind != "null")


def _kind_of(part: Schema, shape: Shape, depth: int) -> str:
    if choices := part.get("enum"):
        more = ["…"] * (len(choices) > _CHOICES_SHOWN)
        return " | ".join([*map(str, choices[:_CHOICES_SHOWN]), *more])
    # A list may hold lists like itself, without end.
    if part.get("type") == "array" and part.get("items") and depth < 2:
        return f"list of {_type_of(shape.of([part['items']]), depth + 1)}"
    name = part.get("title") if "properties" in part else part.get("format")
    return name or " or ".join(types_of(part)) or "anything"

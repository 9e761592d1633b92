"""A tool's declaration in words, for an admin who has not read its code."""

import inspect
from dataclasses import dataclass
from typing import Any

from envoy_flask.tools.declaring import Tool

_CHOICES_SHOWN = 6


@dataclass(frozen=True)
class Argument:
    name: str
    type: str
    required: bool
    description: str


@dataclass(frozen=True)
class Described:
    tool: Tool

    @property
    def arguments(self) -> list[Argument]:
        schema = self.tool.input_schema
        required = schema.get("required", ())
        return [
            Argument(name, _type_of(part), name in required, _part(part).get("description", ""))
            for name, part in schema.get("properties", {}).items()
        ]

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


def _part(schema: Any) -> dict[str, Any]:
    # `true` and `false` are schemas too.
    return schema if isinstance(schema, dict) else {}


def _type_of(schema: Any) -> str:
    part = _part(schema)
    if choices := part.get("enum"):
        more = ["…"] * (len(choices) > _CHOICES_SHOWN)
        return " | ".join([*map(str, choices[:_CHOICES_SHOWN]), *more])
    if options := part.get("anyOf") or part.get("oneOf"):
        kinds = dict.fromkeys(map(_type_of, options))
        return " or ".join(kind for kind in kinds if kind != "null")
    if "$ref" in part:
        return str(part["$ref"]).rpartition("/")[2]
    kind = part.get("format") or part.get("type", "anything")
    if kind == "array" and part.get("items"):
        return f"list of {_type_of(part['items'])}"
    return kind if isinstance(kind, str) else " or ".join(kind)

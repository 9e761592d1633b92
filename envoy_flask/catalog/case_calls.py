"""The calls and recorded results in a case, whose values may be any JSON."""

# Pydantic copies a default for each instance.
# ruff: noqa: RUF012

import json
import math
from typing import Annotated, Any

from pydantic import AfterValidator, model_validator

from envoy_flask import exact_json
from envoy_flask.forms import Form, require
from envoy_flask.text import is_deeper_than, storable

JSON_FIELDS = ("arguments", "result")
"""Each may be given as JSON text instead, under its name and `_json`. TOML has no null."""
_MAX_DEPTH = 50
_TOO_DEEP = f"It is nested more than {_MAX_DEPTH} deep"


def _tool_name(name: str) -> str:
    require(0 < len(name := storable(name).strip()) <= 200, "Name a tool")
    return name


def _is_json(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_json, value.values() if isinstance(value, dict) else value))
    if isinstance(value, float):
        return math.isfinite(value)
    return value is None or isinstance(value, str | int)


def _only_json(value: Any) -> Any:
    require(not is_deeper_than(value, _MAX_DEPTH), _TOO_DEEP)
    require(_is_json(value), "JSON has no dates, times, inf or nan. Put such a value in quotes")
    return value


def read_json(text: str) -> Any:
    try:
        return json.loads(text, parse_float=exact_json.number)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None


def write_json(value: Any) -> str:
    """For a person to read. Half of a surrogate pair, which no page can hold, stays escaped."""
    return exact_json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


ToolName = Annotated[str, AfterValidator(_tool_name)]


class ExpectedCall(Form):
    tool: ToolName
    arguments: Annotated[dict[str, Any], AfterValidator(_only_json)] = {}
    """Only those that matter."""

    @model_validator(mode="before")
    @classmethod
    def _read_json_text(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        values = dict(given)
        for field in JSON_FIELDS:
            if field in cls.model_fields and (name := f"{field}_json") in values:
                require(field not in values, f"Give {field} or {name}, not both")
                require(isinstance(values[name], str), f"Give {name} as text")
                try:
                    values[field] = read_json(values.pop(name))
                except ValueError as error:
                    raise ValueError(f"Write the {field} as JSON. {error}") from None
        return values


class RecordedResult(ExpectedCall):
    result: Annotated[Any, AfterValidator(_only_json)] = None

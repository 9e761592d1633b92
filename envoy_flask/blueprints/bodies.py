"""Reading a JSON request body into a Pydantic model, or refusing it with the reason."""

import json
from typing import Any, TypeVar

from flask import request
from pydantic import BaseModel, ConfigDict, ValidationError

from envoy_flask.blueprints.current import rt
from envoy_flask.errors import BadInput


class Body(BaseModel):
    """A mistyped key is an error, never silently a default."""

    model_config = ConfigDict(extra="forbid", strict=True)


BodyT = TypeVar("BodyT", bound=BaseModel)


def json_body(model: type[BodyT]) -> BodyT:
    try:
        return model.model_validate(json_object())
    except ValidationError as error:
        fields = {".".join(map(str, fault["loc"])): fault["msg"] for fault in error.errors()[:10]}
        message = "; ".join(f"{name}: {problem}" for name, problem in fields.items())
        raise BadInput(f"{message}.", fields=fields) from None


def json_object() -> dict[str, Any]:
    """An empty body counts as `{}`."""
    limit = rt.settings.max_json_depth
    too_deep = BadInput(f"The JSON is nested more than {limit} deep (ENVOY_MAX_JSON_DEPTH).")
    try:
        value = json.loads(request.get_data() or b"{}", parse_constant=_refuse_constant)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise BadInput(f"The body is not JSON: {error}.") from None
    if not isinstance(value, dict):
        raise BadInput("The body must be a JSON object.")
    level: list[Any] = [value]
    for _ in range(limit):
        children = (item.values() if isinstance(item, dict) else item for item in level)
        level = [child for group in children for child in group if isinstance(child, dict | list)]
    if level:
        raise too_deep
    return value


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number")

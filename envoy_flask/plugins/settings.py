"""A plugin's own settings, read from the app's config and the environment into its model."""

import json
import re
from collections.abc import Collection, Mapping
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError

from envoy_flask.config import lookup
from envoy_flask.tools.context import Unconfigured
from envoy_flask.tools.masking import secret_fields


def setting_name(plugin: str, field: str) -> str:
    return re.sub(r"\W", "_", f"ENVOY_{plugin}_{field}").upper()


def read_settings(
    plugin: str, model: type[BaseModel], config: Mapping[str, Any]
) -> BaseModel | Unconfigured:
    given = {}
    for field, info in model.model_fields.items():
        if (value := lookup(config, setting_name(plugin, field))) is not None:
            structured = isinstance(value, str) and _is_structured(info.annotation)
            given[field] = _structure(value) if structured else value
    try:
        return model.model_validate(given, by_name=True, by_alias=False)
    except ValidationError as error:
        secret = secret_fields(model)
        faults = {}
        for fault in error.errors():
            field = str(fault["loc"][0]) if fault["loc"] else "*"
            if fault["type"] == "missing" and len(fault["loc"]) == 1:
                reason = "is not set"
            elif field in secret or (secret and field == "*"):
                # A validator's own words may quote the value.
                reason = "is not valid"
            else:
                reason = f"is not valid: {fault['msg'].rstrip('.')}"
            faults[setting_name(plugin, "") + field.upper()] = reason
        return Unconfigured(faults)


def _is_structured(annotation: Any) -> bool:
    kind = get_origin(annotation) or annotation
    if kind in (Union, UnionType, Annotated):
        return any(map(_is_structured, get_args(annotation)))
    return (
        isinstance(kind, type)
        and issubclass(kind, Collection | BaseModel)
        and not issubclass(kind, str | bytes)
    )


def _structure(text: str) -> Any:
    """A list or a mapping from one line of text: JSON, or else items between commas."""
    if not text.lstrip().startswith(("[", "{")):
        return [item.strip() for item in text.split(",") if item.strip()]
    try:
        return json.loads(text)
    except ValueError:
        return text

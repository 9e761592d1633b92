"""The controls for all of a call's arguments, and the arguments that they add up to."""

import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any
from urllib.parse import unquote

from envoy_flask.blueprints.approving.argument_form.fields import ABSENT, Field, Mistake, typed_into
from envoy_flask.errors import BadInput
from envoy_flask.json_schema import Schema, Shape
from envoy_flask.tools.controls import Control, controls_of

_MAX_DEPTH = 3
"""An object that lies deeper is edited as JSON."""


class ArgumentForm:
    def __init__(self, schema: Schema, shown: dict[str, Any], posted: Mapping[str, str]) -> None:
        """`shown` has its secrets masked. `posted` may come from a form of an earlier revision."""
        self._shown = shown
        self.fields = list(_fields((), Shape(schema), shown))
        for field in self.fields:
            field.fill(posted)
        sent = {name.removeprefix("was:") for name in posted if name.startswith("was:")}
        self.strays = {
            ".".join(map(unquote, name.split("/")[1:])) or "other arguments": text
            for name in sorted(sent - {field.name for field in self.fields})
            if not name.startswith("secret/") and (text := typed_into(name, posted)) is not None
        }
        """What was typed into controls that the present arguments no longer have."""

    def edited(self) -> dict[str, Any] | None:
        """The arguments as typed, or None if the form is untouched."""
        changed = [field for field in self.fields if field.is_changed]
        arguments = deepcopy(self._shown)
        for field in changed:
            try:
                _put(arguments, field, field.read())
            except Mistake as mistake:
                field.error = str(mistake)
        if any(field.error for field in changed):
            raise BadInput("Nothing was approved. Correct what is marked below.")
        return arguments if changed else None

    def mark(self, complaint: str) -> None:
        """Show each `path: fault` of a validation error beside the control that it names."""
        for field in self.fields:
            if field.kind != "others":
                path = re.escape(".".join(field.path))
                if found := re.search(rf"[.;] {path}(?:\.\S+)?: (.+?)(?:; |\.?$)", complaint):
                    field.error = f"{found[1]}."


def _fields(path: tuple[str, ...], shape: Shape, values: dict[str, Any]) -> Iterator[Field]:
    others = dict(values)
    for control in controls_of(shape):
        inner, place = control.shape, (*path, control.name)
        value = others.pop(control.name, ABSENT)
        # Only JSON can say that a whole object is null or left out.
        always_an_object = inner.types == {"object"} and not control.may_be_left_out
        opens = always_an_object and not inner.is_secret and len(path) < _MAX_DEPTH
        if opens and isinstance(value, dict) and controls_of(inner):
            yield from _fields(place, inner, value)
        else:
            yield Field(place, control, value)
    if others or shape.invites_other_keys:
        yield Field(path, Control("", shape, required=True), others, kind="others")


def _put(arguments: dict[str, Any], field: Field, value: Any) -> None:
    parent = arguments
    for key in field.path if field.kind == "others" else field.path[:-1]:
        parent = parent[key]
    if field.kind == "others":
        for key in field.value.keys() - value.keys():
            del parent[key]
        parent.update(value)
    elif value is ABSENT:
        parent.pop(field.path[-1], None)
    else:
        parent[field.path[-1]] = value

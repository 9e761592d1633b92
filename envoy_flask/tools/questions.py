"""A small form that a tool puts to the person, and reading what they answer."""

from collections.abc import Mapping
from typing import Any

from envoy_flask.json_schema import Shape
from envoy_flask.text import head_and_tail, storable, storable_json
from envoy_flask.tools.controls import Control, controls_of

Json = dict[str, Any]
MOST_FIELDS = 20


class Question(Exception):
    """Raise it before acting. The call waits, and starts again with `ctx.answer`.

    `schema` is JSON Schema for an object of text, numbers, booleans, choices and lists of choices.
    """

    def __init__(self, message: str, schema: Json, *, asker: str = "", state: Any = None) -> None:
        super().__init__(message)
        self.message, self.schema, self.asker, self.state = message, schema, asker, state
        controls = controls_of(Shape(schema))
        if len(controls) > MOST_FIELDS:
            raise ValueError(f"A question can have {MOST_FIELDS} fields.")
        self.fields = [_field(control) for control in controls]

    def stored(self) -> Json:
        return {
            "kind": "question",
            "message": storable(head_and_tail(self.message, 4000)),
            "asker": storable(self.asker),
            "fields": storable_json(self.fields),
            "schema": storable_json(self.schema),
            "state": self.state,
        }


def _field(control: Control) -> Json:
    """As it is stored, and as the API has it in a call's `needs`."""
    if control.kind == "json":
        raise ValueError(
            f"The field {control.name!r} is not text, a number, a boolean or a choice."
        )
    choices = (control.shape.at(0) if control.kind == "choices" else control.shape).choices
    offered = [choice for choice in choices if control.required or choice[0] is not None]
    return {
        "name": control.name,
        "label": control.shape.title or control.name,
        "hint": control.shape.description,
        "kind": control.kind,
        "options": [[value, _label(value, title)] for value, title in offered],
        "required": control.required,
    }


def _label(value: Any, title: str | None) -> str:
    if isinstance(value, bool) and not title:
        return "Yes" if value else "No"
    return str(title or value)


def typed_in(question: Json, values: Mapping[str, Any]) -> list[str]:
    """What the person wrote themselves. A choice holds the asker's words."""
    free = (each["name"] for each in question["fields"] if not each["options"])
    return [str(values[name]) for name in free if name in values]

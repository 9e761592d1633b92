"""A small form that a tool puts to the person, and reading what they answer."""

from collections.abc import Mapping
from typing import Any

from envoy_flask.text import head_and_tail, storable, storable_json

Json = dict[str, Any]
MOST_FIELDS = 20
_KINDS = {"string": "text", "number": "number", "integer": "number", "boolean": "choice"}


class Question(Exception):
    """Raise it before acting. The call waits, and starts again with `ctx.answer`.

    `schema` is JSON Schema for an object of text, numbers, booleans, choices and lists of choices.
    """

    def __init__(self, message: str, schema: Json, *, asker: str = "", state: Any = None) -> None:
        super().__init__(message)
        self.message, self.schema, self.asker, self.state = message, schema, asker, state
        properties = schema.get("properties", {})
        if len(properties) > MOST_FIELDS:
            raise ValueError(f"A question can have {MOST_FIELDS} fields.")
        required = schema.get("required", ())
        self.fields = [_field(name, part, name in required) for name, part in properties.items()]

    def stored(self) -> Json:
        return {
            "kind": "question",
            "message": storable(head_and_tail(self.message, 4000)),
            "asker": storable(self.asker),
            "fields": storable_json(self.fields),
            "schema": storable_json(self.schema),
            "state": self.state,
        }


def _field(name: str, schema: Json, required: bool) -> Json:
    is_list = schema.get("type") == "array"
    options = _options(schema.get("items", {}) if is_list else schema)
    kind = ("choices" if is_list else "choice") if options else _KINDS.get(str(schema.get("type")))
    if kind is None:
        raise ValueError(f"The field {name!r} is not text, a number, a boolean or a choice.")
    return {
        "name": name,
        "label": str(schema.get("title") or name),
        "hint": str(schema.get("description") or ""),
        "kind": kind,
        "options": options,
        "required": required,
    }


def _options(schema: Json) -> list[list[Any]]:
    """Each a value and its label."""
    if schema.get("type") == "boolean":
        return [[True, "Yes"], [False, "No"]]
    if values := schema.get("enum"):
        labels = schema.get("enumNames") or values
        return [[value, str(label)] for value, label in zip(values, labels, strict=True)]
    listed = [each for each in schema.get("oneOf") or schema.get("anyOf") or () if "const" in each]
    return [[each["const"], str(each.get("title") or each["const"])] for each in listed]


def typed_in(question: Json, values: Mapping[str, Any]) -> list[str]:
    """What the person wrote themselves. A choice holds the asker's words."""
    free = (each["name"] for each in question["fields"] if not each["options"])
    return [str(values[name]) for name in free if name in values]

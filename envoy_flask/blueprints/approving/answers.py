"""Reading the forms that decide on calls. Nothing that is missing is given a default."""

import re
from typing import Any

from flask import request

from envoy_flask import exact_json
from envoy_flask.calls.grants import Terms
from envoy_flask.errors import BadInput
from envoy_flask.forms import misspelt_number


def answer(field: str, *, yes: str, no: str) -> bool:
    if request.form.get(field) not in (yes, no):
        raise BadInput(f"The form's {field} must be {yes} or {no}.")
    return request.form[field] == yes


def shown_revision(field: str = "revision") -> int:
    revision = request.form.get(field, type=int)
    if revision is None:
        raise BadInput("The form does not say which arguments it showed. Reload the page.")
    return revision


def shown_revisions() -> dict[str, int]:
    return {call: shown_revision(f"revision-{call}") for call in request.form.getlist("call")}


def grant_terms() -> Terms | None:
    return Terms.from_form(request.form) if "grant" in request.form else None


def filled_in(question: dict[str, Any]) -> dict[str, Any]:
    """The values from a question's form. Its fields and options are named by their index."""
    values: dict[str, Any] = {}
    for place, field in enumerate(question["fields"]):
        given = [text.strip() for text in request.form.getlist(f"field-{place}") if text.strip()]
        options = {str(at): value for at, (value, _) in enumerate(field["options"])}
        if field["kind"] == "choices":
            values[field["name"]] = [options[at] for at in given if at in options]
        elif given and field["kind"] == "number":
            values[field["name"]] = _number(field["label"], given[0])
        elif given:
            values[field["name"]] = options.get(given[0], given[0])
        elif field["required"]:
            raise BadInput(f"{field['label']}: This is required.")
    return values


def _number(label: str, typed: str) -> float:
    if not re.fullmatch(r"-?(\d{1,18}|\d{0,15}\.\d{1,15})", typed):
        raise BadInput(f"{label}: {misspelt_number(typed) or 'Enter a number, such as 12.50.'}")
    return exact_json.number(typed) if "." in typed else int(typed)

"""Carrying out the forms that decide on calls. Nothing that is missing is given a default."""

import re
from typing import Any

from flask import request

from envoy_flask import exact_json
from envoy_flask.blueprints.current import person, rt
from envoy_flask.calls import deciding, reporting, selection
from envoy_flask.calls.grants import Terms
from envoy_flask.db.tables.call import Call
from envoy_flask.errors import BadInput
from envoy_flask.forms import misspelt_number


def decide(call_id: str) -> Call:
    approve = _choice("decision", yes="approve", no="decline")
    reason, revision = request.form.get("reason", ""), shown_revision()
    terms = Terms.from_form(request.form) if "grant" in request.form else None
    return deciding.decide(rt.calls, person(), call_id, approve, reason, None, revision, terms)


def decide_all() -> list[Call]:
    """Decides only the calls that the page showed, each at the revision that it showed."""
    approve = _choice("decision", yes="approve", no="decline")
    return deciding.decide_all(
        rt.calls, person(), ticked(), approve, request.form.get("reason", "")
    )


def ticked() -> dict[str, int]:
    return {call: shown_revision(f"revision-{call}") for call in request.form.getlist("call")}


def decide_summarized() -> tuple[list[str], int]:
    """The ids of the calls that were decided, and how many of the summary's were not."""
    approve = _choice("decision", yes="approve", no="decline")
    pairs = re.findall(r"([^\s:]+):([0-9]{1,9})(?!\S)", request.form["shown"])
    shown = {call_id: int(revision) for call_id, revision in pairs}
    done = selection.decide(rt.calls, person(), shown, approve, request.form.get("reason", ""))
    return done, len(shown) - len(done)


def resolve(call_id: str) -> None:
    happened = _choice("happened", yes="yes", no="no")
    reporting.resolve(rt.calls, person(), call_id, happened, request.form.get("note", ""))


def _choice(field: str, *, yes: str, no: str) -> bool:
    if request.form.get(field) not in (yes, no):
        raise BadInput(f"The form's {field} must be {yes} or {no}.")
    return request.form[field] == yes


def shown_revision(field: str = "revision") -> int:
    revision = request.form.get(field, type=int)
    if revision is None:
        raise BadInput("The form does not say which arguments it showed. Reload the page.")
    return revision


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

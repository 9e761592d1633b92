"""Reading the forms that decide on calls. Nothing that is missing is given a default."""

from flask import request

from envoy_flask.calls.grants import Terms
from envoy_flask.errors import BadInput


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

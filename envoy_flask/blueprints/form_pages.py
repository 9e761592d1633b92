"""Showing a form that edits something, whether it is newly opened or was refused."""

from typing import Any

from flask import render_template, request

from envoy_flask.errors import BadInput, Refusal
from envoy_flask.saves import Overtaken, Values, write_opened

Page = tuple[str, int]


def render_form(
    template: str, saved: Values, refusal: Refusal | None = None, **context: Any
) -> Page:
    """The template gets `values` and `errors`, and has to call `ui.opened()` inside its form."""
    overtaken = refusal if isinstance(refusal, Overtaken) else None
    if overtaken:
        opened = write_opened(overtaken.opened)
    else:
        opened = request.form.get("opened") or write_opened(saved)
    shared = {
        "values": request.form if refusal else saved,
        "errors": refusal.fields if isinstance(refusal, BadInput) else {},
        "refusal": refusal,
        "overtaken": overtaken,
        "as_opened": opened,
    }
    return render_template(template, **shared | context), refusal.status if refusal else 200

"""The pages for cases."""

from itertools import count
from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from werkzeug import Response

from envoy_flask.blueprints.access import admins
from envoy_flask.blueprints.admin.editing import (
    EditorForm,
    configuration,
    listed,
    save_from_button,
    submit,
)
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.form_pages import Page
from envoy_flask.blueprints.view import notify
from envoy_flask.catalog.case_calls import write_json
from envoy_flask.catalog.edits import Edit
from envoy_flask.chats import case_drafts

bp = Blueprint("cases", __name__, url_prefix="/cases")


@bp.get("")
@admins
def index() -> str:
    return render_template("envoy/catalog/cases.html", now=configuration())


@bp.route("/_new", methods=["GET", "POST"])
@admins
def new() -> Page | Response:
    if request.method == "POST":
        return _submit(request.form.get("key", "").strip(), new=True)
    values, now = _starting_point(), configuration()
    keys = (f"{values['assistant'][:56] or 'case'}-{number}" for number in count(1))
    key = next(key for key in keys if key not in now.cases)
    return _render(EditorForm(now, [Edit("case", key, values, new=True)]))


@bp.route("/<key>", methods=["GET", "POST"])
@admins
def edit(key: str) -> Page | Response:
    if request.method == "POST":
        return _submit(key, new=False)
    return _render(EditorForm.open("case", key))


@bp.post("/<key>/delete")
@admins
def delete(key: str) -> Response:
    configuration().require("case", key)
    if save_from_button(Edit("case", key, None), f"{key} is deleted. History keeps what it said."):
        return redirect(url_for(".index"))
    return redirect(url_for(".edit", key=key))


def _starting_point() -> dict[str, Any]:
    with rt.store.read() as session:
        if feedback_id := request.args.get("feedback"):
            return case_drafts.of_rating(session, person(), feedback_id)
        if chat_id := request.args.get("chat"):
            return case_drafts.of_chat(session, person(), chat_id)
    assistant = request.args.get("assistant", "")
    return {"assistant": assistant, "messages": [], "results": [], "expect": {}}


def _submit(key: str, *, new: bool) -> Page | Response:
    posted = request.form
    values = {
        "assistant": posted.get("assistant", ""),
        "messages": [text for text in posted.getlist("messages") if text.strip()],
        "results": _rows("results", "arguments_json", "result_json"),
        "expect": {
            "calls": _rows("calls", "arguments_json"),
            "never": listed("never"),
            "says": _lines("says"),
            "never_says": _lines("never_says"),
        },
    }
    edits = [Edit("case", key, values, new)]
    if "more" in posted:
        return _render(EditorForm(configuration(), edits))
    if form := submit(edits):
        return _render(form)
    notify(f"{key} is saved.")
    return redirect(url_for(".edit", key=key))


def _rows(group: str, *fields: str) -> list[dict[str, str]]:
    """As they were typed, without the blank ones and those ticked for removal."""
    rows, removed = [], set(request.form.getlist(f"{group}-remove"))
    for number in count(1):
        if f"{group}-{number}-tool" not in request.form:
            break
        typed = {
            name: request.form.get(f"{group}-{number}-{name}", "") for name in ("tool", *fields)
        }
        row = {name: text.strip() for name, text in typed.items() if text.strip()}
        if row and str(number) not in removed:
            rows.append(row)
    return rows


def _lines(name: str) -> list[str]:
    return [line for line in request.form.get(name, "").splitlines() if line.strip()]


def _render(form: EditorForm) -> Page:
    return form.render("envoy/catalog/case_editor.html", now=form.configuration, as_json=write_json)

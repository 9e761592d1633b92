"""The pages for automations."""

from zoneinfo import ZoneInfo

from flask import Blueprint, redirect, render_template, request, url_for
from sqlalchemy import select
from werkzeug import Response

from envoy_flask.blueprints.access import admins
from envoy_flask.blueprints.admin.editing import (
    EditorForm,
    configuration,
    known_roles,
    listed,
    save_from_button,
    submit,
)
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.form_pages import Page
from envoy_flask.blueprints.view import notify
from envoy_flask.catalog.definitions import AutomationDefinition
from envoy_flask.catalog.edits import Edit
from envoy_flask.catalog.schedules import next_times
from envoy_flask.chats import automations
from envoy_flask.db.tables.automation import Automation
from envoy_flask.errors import Missing, Refusal

bp = Blueprint("automations", __name__, url_prefix="/automations")

_RUNS_SHOWN = 50


@bp.get("")
@admins
def index() -> str:
    own = select(Automation).filter_by(owner=person().owner).order_by(Automation.key)
    with rt.store.read() as session:
        found = session.scalars(own).all()
    return render_template("envoy/automations/index.html", automations=found)


@bp.route("/_new", methods=["GET", "POST"])
@admins
def new() -> Page | Response:
    if request.method == "POST":
        return _submit(request.form.get("key", "").strip(), new=True)
    start = AutomationDefinition.model_construct(assistant="", message="")
    return _render(EditorForm.blank("automation", start.model_dump()))


@bp.get("/<key>")
@admins
def show(key: str) -> str | dict[str, str]:
    if "live" in request.args:
        return {"html": _render_state(key, "show_live.html")}
    return _render_state(key, "show.html")


def _render_state(key: str, template: str, error: str | None = None) -> str:
    # Read the revision first, so that a button cannot act on a newer version than is shown.
    seen = configuration().revision
    row = automations.get(rt.chats, person().owner, key)
    times = []
    if row.next_at and row.schedule:
        times = [row.next_at, *next_times(row.schedule, row.timezone, row.next_at, 2)]
    return render_template(
        f"envoy/automations/{template}",
        automation=row,
        times=[time.astimezone(ZoneInfo(row.timezone)) for time in times],
        runs=automations.latest_runs(rt.chats, person(), key, _RUNS_SHOWN),
        seen=seen,
        error=error,
    )


@bp.route("/<key>/edit", methods=["GET", "POST"])
@admins
def edit(key: str) -> Page | Response:
    if request.method == "POST":
        return _submit(key, new=False)
    return _render(EditorForm.open("automation", key))


@bp.post("/<key>/run")
@admins
def run(key: str) -> Page | Response:
    try:
        automations.trigger(
            rt.chats, person().owner, key, "page", request.form.get("input") or None, by=person().id
        )
    except Missing:
        raise
    except Refusal as refusal:
        return _render_state(key, "show.html", refusal.message), refusal.status
    notify("A run has started.")
    return redirect(url_for(".show", key=key), 303)


@bp.post("/<key>/runs/<chat_id>/stop")
@admins
def stop(key: str, chat_id: str) -> Response:
    automations.stop_run(rt.chats, person(), key, chat_id)
    return redirect(url_for(".show", key=key), 303)


@bp.post("/<key>/pause")
@admins
def pause(key: str) -> Response:
    automations.get(rt.chats, person().owner, key)
    automations.pause(rt.chats, person(), key)
    return redirect(url_for(".show", key=key), 303)


@bp.post("/<key>/resume")
@admins
def resume(key: str) -> Response:
    configuration().require("automation", key)
    save_from_button(
        Edit("automation", key, {"paused": False}, amends=True),
        f"{key} is on again, and runs as you.",
    )
    return redirect(url_for(".show", key=key), 303)


@bp.post("/<key>/delete")
@admins
def delete(key: str) -> Response:
    configuration().require("automation", key)
    save_from_button(Edit("automation", key, None), f"{key} is deleted.")
    return redirect(url_for(".index"), 303)


def _submit(key: str, *, new: bool) -> Page | Response:
    posted = request.form
    values = {
        "assistant": posted.get("assistant", ""),
        "message": posted.get("message", ""),
        "schedule": posted.get("schedule", "").strip() or None,
        "timezone": posted.get("timezone", "").strip() or "UTC",
        "share": listed("share"),
        "paused": "paused" in posted,
    }
    if form := submit([Edit("automation", key, values, new)]):
        return _render(form)
    notify(f"{key} is saved.")
    return redirect(url_for(".show", key=key), 303)


def _render(form: EditorForm) -> Page:
    now = form.configuration
    roles = known_roles(now, rt.people.of(now.owner))
    return form.render("envoy/automations/editor.html", now=now, roles=roles)

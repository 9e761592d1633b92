"""The pages for assistants."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from werkzeug import Response

from envoy_flask.blueprints.access import admins, repeatable
from envoy_flask.blueprints.admin.editing import (
    EditorForm,
    configuration,
    known_roles,
    listed,
    save_from_button,
    serial,
)
from envoy_flask.blueprints.admin.trying import try_or_submit
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.form_pages import Page
from envoy_flask.blueprints.view import notify, public_url
from envoy_flask.calls.toolset_preview import ToolsetPreview, preview
from envoy_flask.catalog import shortfalls
from envoy_flask.catalog.configuration import Configuration
from envoy_flask.catalog.definitions import DEFAULT_DAILY_TOKENS, AssistantDefinition
from envoy_flask.catalog.edits import Edit
from envoy_flask.catalog.providers.forms import EFFORTS
from envoy_flask.db.tables.preference import preferences_of
from envoy_flask.person import Person

bp = Blueprint("assistants", __name__, url_prefix="/assistants")


@bp.get("")
@admins
def index() -> str:
    now = configuration()
    with rt.store.read() as session:
        required = preferences_of(session, now.owner).assistants_only
    return render_template(
        "envoy/catalog/assistants.html",
        now=now,
        required=required,
        shortfalls={key: shortfalls.of_assistant(rt.catalog, now, key) for key in now.assistants},
        models=_models(),
        usable={assistant.key for assistant in rt.catalog.assistants_for(person())},
    )


@bp.route("/_new", methods=["GET", "POST"])
@admins
def new() -> Page | Response:
    if request.method == "POST":
        typed = request.form.get("key", "").strip()
        return _submit(typed or _key_from(request.form.get("name", "")), new=True)
    start = AssistantDefinition.model_construct(name="", toolset=request.args.get("toolset"))
    return _render(EditorForm.blank("assistant", start.model_dump()))


@bp.route("/<key>", methods=["GET", "POST"])
@admins
def edit(key: str) -> Page | Response:
    if request.method == "POST":
        return _submit(key, new=False)
    return _render(EditorForm.open("assistant", key))


@bp.post("/_preview")
@repeatable
@admins
def visitors_preview() -> str:
    found = _for_visitors(configuration(), request.form.get("toolset"))
    return render_template("envoy/catalog/preview.html", **found)


@bp.post("/<key>/delete")
@admins
def delete(key: str) -> Response:
    name = configuration().require("assistant", key)["name"]
    if save_from_button(Edit("assistant", key, None), f"{name} is deleted."):
        return redirect(url_for(".index"))
    return redirect(url_for(".edit", key=key))


def _submit(key: str, *, new: bool) -> Page | Response:
    posted = request.form
    values = {
        "name": posted.get("name", ""),
        "description": posted.get("description", ""),
        "model": posted.get("model") or None,
        "prompts": [name for name in posted.getlist("prompts") if name],
        "toolset": posted.get("toolset") or None,
        "openers": [line for line in posted.get("openers", "").splitlines() if line.strip()],
        "roles": listed("roles"),
        "max_steps": _number(posted.get("max_steps", ""), int),
        "temperature": _number(posted.get("temperature", ""), float),
        "reasoning_effort": posted.get("reasoning_effort") or None,
        "tool_choice": posted.get("tool_choice", "").strip() or None,
        "public": "public" in posted,
        "daily_tokens": _tokens(posted.get("daily_tokens", "")) if "capped" in posted else None,
    }
    if form := try_or_submit([Edit("assistant", key, values, new)]):
        return _render(form)
    notify(f"{values['name']} is saved.")
    return redirect(url_for(".edit", key=key))


def _number(typed: str, kind: Callable[[str], float]) -> float | str | None:
    try:
        return kind(typed) if typed.strip() else None
    except ValueError:
        return typed


def _tokens(typed: str) -> int | str:
    """What is not a whole number stays as typed, to be refused and shown again."""
    grouped = re.fullmatch(r"[0-9]{1,3}([,. ][0-9]{3})+", typed.strip())
    return serial(re.sub(r"[,. ]", "", typed) if grouped else typed.strip()) or typed


def _key_from(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    stem = "-".join(re.findall(r"[a-z0-9]+", letters.lower()))[:56] or "assistant"
    taken = configuration().assistants
    keys = (f"{stem}-{number}" if number > 1 else stem for number in range(1, len(taken) + 2))
    return next(key for key in keys if key not in taken)


def _render(form: EditorForm) -> Page:
    now = form.configuration
    saved = None if form.new else rt.catalog.assistant(now.owner, form.name)
    return form.render(
        "envoy/catalog/assistant_editor.html",
        now=now,
        models=_models(),
        roles=known_roles(now, rt.people.of(now.owner)),
        public_url=public_url(f"/public/{saved.public_id}") if saved and saved.public else None,
        shortfalls=shortfalls.of_assistant(rt.catalog, now, form.name) if saved else [],
        efforts=EFFORTS,
        max_steps=rt.settings.max_steps,
        default_cap=DEFAULT_DAILY_TOKENS,
        **_for_visitors(now, form.fields["toolset"]),
    )


def _models() -> dict[str, str]:
    return {choice.id: choice.label for choice in rt.models.offered(person().owner)}


def _for_visitors(now: Configuration, toolset: str | None) -> dict[str, Any]:
    visitor = Person.visitor("", now.owner)
    found = preview(rt.calls, now, toolset, visitor) if toolset else ToolsetPreview([])
    return {"preview": found, "viewer": visitor}

"""The pages for saved prompts and their versions."""

from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from werkzeug import Response

from envoy_flask.blueprints.access import admins
from envoy_flask.blueprints.admin.editing import EditorForm, configuration
from envoy_flask.blueprints.admin.trying import try_or_submit
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.form_pages import Page
from envoy_flask.blueprints.view import notify
from envoy_flask.catalog import history
from envoy_flask.catalog.diffs import diff_lines
from envoy_flask.catalog.edits import Edit, Rejected
from envoy_flask.catalog.saving import Author, rename_prompt, save
from envoy_flask.saves import (
    read_opened,
)

bp = Blueprint("prompts", __name__, url_prefix="/prompts")

_EDITOR = "envoy/catalog/prompt_editor.html"


@bp.get("")
@admins
def index() -> str:
    now, archived = configuration(), "archived" in request.args
    return render_template(
        "envoy/catalog/prompts.html",
        prompts={name: each for name, each in now.prompts.items() if each.archived == archived},
        versions=history.newest_versions(rt.catalog, now.owner),
        archived=archived,
        has_archive=any(each.archived for each in now.prompts.values()),
    )


@bp.route("/_new", methods=["GET", "POST"])
@admins
def new() -> Page | Response:
    if request.method != "POST":
        return EditorForm.blank("prompt", {}).render(_EDITOR)
    return _submit(request.form.get("key", "").strip(), new=True)


@bp.route("/<name>/edit", methods=["GET", "POST"])
@admins
def edit(name: str) -> Page | Response:
    if request.method != "POST":
        return EditorForm.open("prompt", name).render(_EDITOR)
    return _submit(_present_name(name), new=False)


@bp.get("/<name>")
@admins
def show(name: str, rename_error: str | None = None) -> str:
    now = configuration()
    now.require("prompt", name)
    versions = history.versions_of(rt.catalog, now.owner, name)
    number = request.args.get("version", versions[0].number, type=int)
    shown = history.version_of(rt.catalog, now.owner, name, number)
    against = request.args.get("against", type=int)
    other = history.version_of(rt.catalog, now.owner, name, against) if against else None
    return render_template(
        "envoy/catalog/prompt.html",
        name=name,
        prompt=now.prompts[name],
        versions=versions,
        shown=shown,
        other=other,
        rename_error=rename_error,
        lines=diff_lines(other.body, shown.body) if other else None,
        assistants={key: now.assistants[key] for key in now.assistants_with_prompt(name)},
    )


@bp.post("/<name>/rename")
@admins
def rename(name: str) -> Page | Response:
    new_name = request.form.get("key", "").strip()
    try:
        rename_prompt(rt.catalog, Author.of(person()), name, new_name)
    except Rejected as rejected:
        return show(name, rejected.fields["key"]), rejected.status
    notify(f"It is now called {new_name}.")
    return redirect(url_for(".show", name=new_name))


@bp.post("/<name>/versions/<int:number>/restore")
@admins
def restore(name: str, number: int) -> Response:
    if _change(name, body=history.version_of(rt.catalog, person().owner, name, number).body):
        notify(f"Version {number} is restored as a new version.")
    else:
        notify(f"The newest version already has the text of version {number}.", "info")
    return redirect(url_for(".show", name=name))


@bp.post("/<name>/archive")
@admins
def archive(name: str) -> Response:
    _change(name, archived=True)
    notify(f"{name} is archived.")
    return redirect(url_for(".show", name=name))


@bp.post("/<name>/unarchive")
@admins
def unarchive(name: str) -> Response:
    _change(name, archived=False)
    notify(f"{name} can be picked again.")
    return redirect(url_for(".show", name=name))


def _submit(name: str, *, new: bool) -> Page | Response:
    values = {field: request.form.get(field, "") for field in ("description", "body")}
    archived = bool(read_opened(request.form).get("archived"))
    if form := try_or_submit([Edit("prompt", name, values | {"archived": archived}, new)]):
        return form.render(_EDITOR)
    notify(f"{name} is saved.")
    return redirect(url_for(".show", name=name))


def _present_name(name: str) -> str:
    """A prompt may be renamed while its form is open."""
    now = configuration()
    while name not in now.prompts:
        last = history.latest_changes(rt.catalog, now.owner, 1, kind="prompt", name=name)
        if not (last and last[0].action == "renamed" and last[0].after):
            break
        name = last[0].after["name"]
    return name


def _change(name: str, **values: Any) -> bool:
    configuration().require("prompt", name)
    return bool(save(rt.catalog, Author.of(person()), [Edit("prompt", name, values, amends=True)]))

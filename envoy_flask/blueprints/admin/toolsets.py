"""The pages for toolsets: the list, the editor with its preview, and deleting or resetting one."""

from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from sqlalchemy import func, select
from werkzeug import Response

from envoy_flask.blueprints.access import admins, repeatable
from envoy_flask.blueprints.admin import toolset_editor
from envoy_flask.blueprints.admin.editing import (
    EditorForm,
    configuration,
    serial,
)
from envoy_flask.blueprints.admin.trying import try_or_submit
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.form_pages import Page
from envoy_flask.blueprints.view import notify
from envoy_flask.catalog.configuration import Configuration
from envoy_flask.catalog.definitions import ToolsetDefinition
from envoy_flask.catalog.diffs import differences
from envoy_flask.catalog.edits import Edit, Rejected, Stale
from envoy_flask.catalog.saving import Author, save
from envoy_flask.db.tables.chat import Chat
from envoy_flask.errors import Missing
from envoy_flask.tools.toolsets import ToolsetError

bp = Blueprint("toolsets", __name__, url_prefix="/toolsets")


@bp.get("")
@admins
def index() -> str:
    now = configuration()
    toolsets = [_summary(now, key) for key in now.all_toolsets.keys]
    return render_template("envoy/catalog/toolsets.html", now=now, toolsets=toolsets)


@bp.route("/_new", methods=["GET", "POST"])
@admins
def new() -> Page | Response:
    if request.method == "POST":
        return _submit(request.form.get("key", "").strip(), new=True)
    original = request.args.get("copy")
    values = configuration().require("toolset", original) if original else None
    return toolset_editor.render(
        EditorForm.blank("toolset", values or ToolsetDefinition().model_dump())
    )


@bp.route("/<key>", methods=["GET", "POST"])
@admins
def edit(key: str) -> Page | Response:
    if request.method == "POST":
        return _submit(key, new=False)
    return toolset_editor.render(EditorForm.open("toolset", key))


@bp.post("/_preview")
@repeatable
@admins
def preview() -> str:
    key = request.args.get("key")
    edits = toolset_editor.read(key or "", new=key is None)
    return toolset_editor.render_preview(EditorForm(configuration(), edits))


@bp.route("/<key>/remove", methods=["GET", "POST"])
@admins
def remove(key: str) -> Page | Response:
    """Deletes the owner's own toolset, which for an overridden one brings the plugin's back."""
    now = configuration()
    if key not in now.toolsets:
        raise Missing(f"There is no toolset {key!r} of your own to remove.")
    resets = key in now.inventory.toolsets
    refusal = None
    if request.method == "POST":
        try:
            seen = serial(request.form.get("seen"))
            save(rt.catalog, Author.of(person()), [Edit("toolset", key, None)], seen=seen)
        except (Rejected, Stale) as error:
            refusal = error
        else:
            notify(f"{key} is {'the plugin’s version again' if resets else 'deleted'}.")
            return redirect(url_for(".edit", key=key) if resets else url_for(".index"))
    with rt.store.read() as session:
        chats = session.scalar(
            select(func.count()).where(Chat.owner == now.owner, Chat.toolset == key)
        )
    page = render_template(
        "envoy/catalog/toolset_removal.html",
        now=now,
        key=key,
        resets=resets,
        undone=list(differences(now.values("toolset", key), now.declared("toolset", key))),
        chats=chats,
        refusal=refusal,
    )
    return page, refusal.status if refusal else 200


def _submit(key: str, *, new: bool) -> Page | Response:
    edits = toolset_editor.read(key, new=new)
    if "preview" in request.form:
        return toolset_editor.render(EditorForm(configuration(), edits))
    if form := try_or_submit(edits):
        return toolset_editor.render(form)
    notify(f"{key} is saved. Chats that use it follow at their next step.")
    return redirect(url_for(".edit", key=key, viewer=request.form.get("viewer") or None))


def _summary(now: Configuration, key: str) -> dict[str, Any]:
    toolsets, installed = now.all_toolsets, now.inventory.tools
    try:
        names, error = toolsets.tool_names(key), None
    except ToolsetError as cycle:
        names, error = [], str(cycle)
    missing = [name for name in names if name not in installed]
    return {
        "key": key,
        "description": toolsets.get(key).description,
        "roles": sorted(toolsets.roles(key)),
        "tools": len(names) - len(missing),
        "missing": missing + [each for each in toolsets.get(key).include if each not in toolsets],
        "error": error,
    }

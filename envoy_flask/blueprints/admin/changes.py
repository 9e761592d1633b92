"""The page that tells an owner's admins and auditors who changed what."""

from flask import Blueprint, render_template, request

from envoy_flask.blueprints.access import admins, auditors
from envoy_flask.blueprints.admin.editing import serial
from envoy_flask.blueprints.current import person, rt
from envoy_flask.catalog.history import latest_changes

bp = Blueprint("changes", __name__, url_prefix="/changes")

PAGE_SIZE = 30
_TABS = {
    "prompt": "Prompts",
    "toolset": "Toolsets",
    "rule": "Rules",
    "assistant": "Assistants",
    "automation": "Automations",
    "case": "Cases",
    "settings": "Settings",
    "caps": "Caps",
    "limit": "Limits",
    "pause": "Pauses",
}


@bp.get("")
@admins
@auditors
def index() -> str:
    return render_history(person().owner, _TABS | ({"user": "Users"} if rt.standalone else {}))


def render_history(owner: str | None, tabs: dict[str, str]) -> str:
    kind, name = request.args.get("kind") or None, request.args.get("name") or None
    before = serial(request.args.get("before"))
    found = latest_changes(rt.catalog, owner, PAGE_SIZE + 1, kind=kind, name=name, before=before)
    return render_template(
        "envoy/catalog/changes.html",
        changes=found[:PAGE_SIZE],
        has_older=len(found) > PAGE_SIZE,
        is_first_page=not before,
        kinds=tabs,
        kind=kind,
        name=name,
    )

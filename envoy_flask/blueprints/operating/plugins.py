"""The operators' page of installed plugins."""

from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from werkzeug import Response

from envoy_flask.blueprints.access import operators
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.form_pages import Page
from envoy_flask.blueprints.view import notify
from envoy_flask.catalog import plugins
from envoy_flask.catalog.history import latest_changes
from envoy_flask.catalog.known_tools import served
from envoy_flask.errors import BadInput, Conflict
from envoy_flask.saves import (
    Overtaken,
    read_opened,
)

bp = Blueprint("plugins", __name__, url_prefix="/plugins")

_CHANGES_SHOWN = 20
# Each scope says whether the plugin is on, and whether the listed owners are excepted.
_SCOPES = {
    "on": (True, False),
    "off": (False, False),
    "except": (True, True),
    "only": (False, True),
}


@bp.get("")
@operators
def index(refused: dict[str, Any] | None = None, overtaken: Overtaken | None = None) -> str:
    return render_template(
        "envoy/catalog/plugins.html",
        plugins=plugins.installed(rt.catalog),
        clashes=plugins.clashes(rt.catalog),
        tool_changes=rt.catalog.known_tools.changes(served(rt.catalog.inventory(None))),
        owners=sorted({person().owner, *plugins.known_owners(rt.catalog)}),
        has_owners=rt.host.owner is not None,
        changes=latest_changes(rt.catalog, None, _CHANGES_SHOWN),
        refused=refused,
        overtaken=overtaken,
    )


@bp.post("/switch")
@operators
def switch() -> Page | Response:
    name, scope = request.form.get("plugin", ""), request.form.get("scope", "")
    lines = (line for value in request.form.getlist("owners") for line in value.splitlines())
    owners = [line.strip() for line in lines if line.strip()]
    try:
        if scope not in _SCOPES:
            raise BadInput("Choose who gets the plugin.")
        on, has_exceptions = _SCOPES[scope]
        if has_exceptions and not owners:
            raise BadInput("Name at least one owner.")
        excepted = owners if has_exceptions else ()
        now = plugins.switch(rt.catalog, person(), name, on, excepted, read_opened(request.form))
    except (BadInput, Overtaken) as error:
        refused = {"plugin": name, "scope": scope, "owners": owners, "error": error.message}
        return index(refused, error if isinstance(error, Overtaken) else None), error.status
    notify(f"{name} is {now}.")
    return redirect(url_for(".index"))


@bp.post("/settle")
@operators
def settle() -> Response:
    name, keeper = request.form.get("name", ""), request.form.get("plugin") or None
    plugins.settle(rt.catalog, person(), name, keeper)
    notify(f"{keeper} keeps the name {name}." if keeper else f"The name {name} is withheld.")
    return redirect(url_for(".index"))


@bp.post("/accept")
@operators
def accept() -> Response:
    name, digest = request.form.get("tool", ""), request.form.get("digest", "")
    try:
        rt.catalog.known_tools.accept(person(), rt.catalog.inventory(None), name, digest)
        notify(f"{name} is accepted as it is now.")
    except Conflict as error:
        notify(error.message, "error")
    return redirect(url_for(".index"))

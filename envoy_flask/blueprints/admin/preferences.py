"""An owner's Settings page."""

from collections.abc import Mapping
from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from envoy_flask.blueprints.access import admins
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.view import notify
from envoy_flask.catalog import preferences
from envoy_flask.catalog.preferences import OwnerSettings
from envoy_flask.db.tables.preference import preferences_of
from envoy_flask.errors import BadInput, Conflict

bp = Blueprint("preferences", __name__)


@bp.get("/settings")
@admins
def index() -> str:
    return _form(dict(_saved()))


@bp.post("/settings")
@admins
def save() -> ResponseReturnValue:
    try:
        wanted = OwnerSettings.from_form(request.form)
        with rt.store.read() as session:
            losses = " and ".join(preferences.losses(session, person().owner, wanted))
        if losses and request.form.get("confirmed") != losses:
            return _form(request.form, losses=losses), Conflict.status
        with rt.store.write() as session:
            preferences.save(session, person(), wanted)
    except BadInput as refusal:
        return _form(request.form, errors=refusal.fields), refusal.status
    except Conflict as refusal:
        theirs = _saved()
        values = {**request.form.to_dict(), "revision": theirs.revision}
        return _form(values, conflict=refusal.message, theirs=theirs), refusal.status
    notify("Settings saved.")
    return redirect(url_for(".index"), 303)


def _saved() -> OwnerSettings:
    with rt.store.read() as session:
        return preferences.settings_of(preferences_of(session, person().owner))


def _form(values: Mapping[str, Any], errors: Mapping[str, str] | None = None, **more: Any) -> str:
    return render_template("envoy/preferences.html", values=values, errors=errors or {}, **more)

"""An owner's Settings page."""

from zoneinfo import available_timezones

from flask import Blueprint, redirect, request, url_for
from flask.typing import ResponseReturnValue

from envoy_flask.blueprints.access import admins
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.form_pages import Page, render_form
from envoy_flask.blueprints.view import notify
from envoy_flask.catalog import preferences
from envoy_flask.catalog.preferences import OwnerSettings
from envoy_flask.db.tables.preference import preferences_of
from envoy_flask.errors import BadInput, Conflict, Refusal
from envoy_flask.saves import Overtaken, changed_fields, read_opened

bp = Blueprint("preferences", __name__)


@bp.get("/settings")
@admins
def index(refusal: Refusal | None = None, losses: str = "") -> Page:
    with rt.store.read() as session:
        saved = preferences.settings_of(preferences_of(session, person().owner))
    zones = sorted(available_timezones())
    return render_form("envoy/preferences.html", dict(saved), refusal, losses=losses, zones=zones)


@bp.post("/settings")
@admins
def save() -> ResponseReturnValue:
    owner = person().owner
    try:
        posted = OwnerSettings.from_form(request.form).model_dump(exclude={"revision"})
        with rt.store.write() as session:
            saved = preferences.held(session, owner)
            changed = changed_fields(read_opened(request.form), posted, saved)
            wanted = OwnerSettings.model_construct(**saved | changed)
            losses = " and ".join(preferences.losses(session, owner, wanted))
            if losses and request.form.get("confirmed") != losses:
                raise Conflict(losses)
            preferences.amend(session, person(), changed, revision=None, confirm=True)
    except (BadInput, Overtaken) as refusal:
        return index(refusal)
    except Conflict as refusal:
        return index(refusal, losses=refusal.message)
    notify("Settings saved.")
    return redirect(url_for(".index"), 303)

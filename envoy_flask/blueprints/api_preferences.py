"""An owner's settings as JSON."""

from typing import Any

from flask import Blueprint

from envoy_flask.accounting import preferences
from envoy_flask.accounting.preferences import OwnerSettings
from envoy_flask.blueprints.access import admins
from envoy_flask.blueprints.bodies import json_body
from envoy_flask.blueprints.current import person, rt
from envoy_flask.models.preference import preferences_of

bp = Blueprint("api_preferences", __name__, url_prefix="/api")


@bp.get("/settings")
@admins
def show() -> dict[str, Any]:
    """The default expiry of approvals, assistants-only, and retention."""
    with rt.store.read() as session:
        return dict(preferences.settings_of(preferences_of(session, person().owner)))


@bp.put("/settings")
@admins
def save() -> dict[str, Any]:
    """Replace the settings. One that is left out is switched off."""
    wanted = json_body(OwnerSettings)
    with rt.store.write() as session:
        return dict(preferences.save(session, person().owner, wanted))

"""An owner's settings as JSON."""

from flask import Blueprint

from envoy_flask.blueprints.access import admins
from envoy_flask.blueprints.api.bodies import typed
from envoy_flask.blueprints.current import person, rt
from envoy_flask.catalog import preferences
from envoy_flask.catalog.preferences import OwnerSettings
from envoy_flask.db.tables.preference import preferences_of

bp = Blueprint("api_preferences", __name__, url_prefix="/api")


@bp.get("/settings")
@admins
@typed()
def show() -> OwnerSettings:
    """The default expiry of approvals, assistants-only, and retention."""
    with rt.store.read() as session:
        return preferences.settings_of(preferences_of(session, person().owner))


@bp.put("/settings")
@admins
@typed()
def save(body: OwnerSettings) -> OwnerSettings:
    """Replace the settings. One that is left out is switched off."""
    with rt.store.write() as session:
        return preferences.save(session, person(), body)

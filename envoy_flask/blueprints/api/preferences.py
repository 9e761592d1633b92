"""An owner's settings as JSON."""

from flask import Blueprint
from pydantic import Field

from envoy_flask.blueprints.access import admins
from envoy_flask.blueprints.api.bodies import partial, sent, typed
from envoy_flask.blueprints.current import person, rt
from envoy_flask.catalog import preferences
from envoy_flask.catalog.preferences import OwnerSettings
from envoy_flask.db.tables.preference import preferences_of

bp = Blueprint("api_preferences", __name__, url_prefix="/api")


@partial
class SettingsBody(OwnerSettings):
    confirm: bool = Field(False, description="Needed for a retention that deletes at once.")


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
def save(body: SettingsBody) -> OwnerSettings:
    """Change settings. A retention that deletes at once is 409 without `confirm`."""
    with rt.store.write() as session:
        return preferences.amend(session, person(), sent(body), body.revision, body.confirm)

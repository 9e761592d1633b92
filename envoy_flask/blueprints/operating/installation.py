"""The page that tells operators who changed what in the installation."""

from flask import Blueprint

from envoy_flask.blueprints.access import operators
from envoy_flask.blueprints.admin.changes import render_history

bp = Blueprint("installation", __name__, url_prefix="/installation")

_KINDS = ("provider", "model", "price", "webhook", "plugin")


@bp.get("/changes")
@operators
def changes() -> str:
    return render_history(None, {kind: f"{kind.title()}s" for kind in _KINDS} | {"caps": "Caps"})

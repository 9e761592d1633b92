"""What a load balancer and a monitor ask for."""

from flask import Blueprint
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from envoy_flask.blueprints.access import unguarded
from envoy_flask.blueprints.current import rt
from envoy_flask.errors import SetupError
from envoy_flask.models.member import Member
from envoy_flask.models.store import OUTAGES

bp = Blueprint("probes", __name__)


@bp.get("/healthz")
@unguarded
def health() -> ResponseReturnValue:
    """200 while pages can be served. Without Redis they can: work is only delayed."""
    try:
        rt.check_schema()
        with rt.store.read() as session:
            session.execute(select(Member.owner).limit(1))
    except SetupError as error:
        return {"error": str(error), "type": "unavailable"}, 503
    except OUTAGES:
        return {"error": "The database cannot be reached.", "type": "unavailable"}, 503
    return {"status": "delayed" if rt.bus.delayed else "ok"}

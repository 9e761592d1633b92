"""What a load balancer and a monitor ask for."""

import hmac

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from envoy_flask.blueprints.access import unguarded
from envoy_flask.blueprints.current import rt
from envoy_flask.db.store import OUTAGES
from envoy_flask.db.tables.process import living, overdue_tools
from envoy_flask.errors import Missing, NotSignedIn, Refusal, SetupError, Unavailable
from envoy_flask.operations import metrics

bp = Blueprint("probes", __name__)


@bp.get("/healthz")
@unguarded
def health() -> ResponseReturnValue:
    """200 while pages can be served. Without Redis they can: work is only delayed."""
    try:
        rt.disk.check_room()
        rt.check_schema()
        rt.store.check_writable()
        with rt.store.peek() as session:
            others = [each for each in living(session) if not rt.heartbeat.is_own(each)]
    except SetupError as error:
        return _refused(Unavailable(str(error)))
    except OUTAGES:
        return _refused(Unavailable("The database cannot be reached."))
    own = rt.runner.troubles()
    if own["stalled"]:
        stopped = " and ".join(own["stalled"])
        return _refused(Unavailable(f"This process's {stopped} has stopped."))
    if hanging := sorted({*own["overdue"], *overdue_tools(others)}):
        return {"status": "degraded", "hanging_tools": hanging}
    return {"status": "delayed" if rt.bus.delayed else "ok"}


@bp.get("/metrics")
@unguarded
def prometheus() -> ResponseReturnValue:
    if not (expected := rt.settings.metrics_token):
        return _refused(Missing("Metrics are off. Set ENVOY_METRICS_TOKEN."))
    sent = request.headers.get("Authorization", "").partition(" ")[2]
    if not hmac.compare_digest(sent.encode(), expected.encode()):
        return _refused(NotSignedIn("Send ENVOY_METRICS_TOKEN as Authorization: Bearer TOKEN."))
    rt.check_schema()
    rt.tally.save()
    with rt.store.read() as session:
        return metrics.exposition(session), {"Content-Type": metrics.CONTENT_TYPE}


def _refused(refusal: Refusal) -> ResponseReturnValue:
    """Not the error page, which would send a scraper off to sign in."""
    return {"error": refusal.message, "type": refusal.type}, refusal.status

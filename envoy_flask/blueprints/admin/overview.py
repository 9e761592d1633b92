"""The overview page."""

from flask import Blueprint, render_template, request

from envoy_flask.audit.overview import MOST_ROWS, Period, overview
from envoy_flask.blueprints.access import admins
from envoy_flask.blueprints.admin.chart import chart
from envoy_flask.blueprints.current import person, rt
from envoy_flask.db.states import OUTCOMES
from envoy_flask.usage.caps import dollars

bp = Blueprint("overview", __name__)


@bp.get("/overview")
@admins
def index() -> str:
    days = Period.from_form(request.args).days
    with rt.store.read() as session:
        figures = overview(session, person().owner, days)
    # With only free or unpriced models, a chart of dollars would be empty.
    in_dollars = figures.total.cost > 0
    return render_template(
        "envoy/overview.html",
        days=days,
        figures=figures,
        chart=chart(figures.by_day, in_dollars=in_dollars),
        in_dollars=in_dollars,
        dollars=dollars,
        outcomes=OUTCOMES,
        most_rows=MOST_ROWS,
    )

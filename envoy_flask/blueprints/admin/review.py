"""The Review page: ratings, and the calls that people declined or edited."""

from collections.abc import Callable
from typing import Any

from flask import Blueprint, render_template, request

from envoy_flask.audit import review
from envoy_flask.blueprints.access import admins
from envoy_flask.blueprints.current import person, rt
from envoy_flask.errors import BadInput

bp = Blueprint("review", __name__, url_prefix="/review")


@bp.get("")
@admins
def index() -> tuple[str, int]:
    return _render_list("ratings", review.RatingFilter, review.ratings)


@bp.get("/calls")
@admins
def calls() -> tuple[str, int]:
    return _render_list("calls", review.CorrectionFilter, review.corrections)


@bp.get("/ratings/<feedback_id>")
@admins
def show(feedback_id: str) -> str:
    with rt.store.read() as session:
        found = review.rating(session, person().owner, feedback_id)
        versions = review.versions_in(session, [found])
    return render_template("envoy/review/rating.html", feedback=found, versions=versions)


def _render_list(
    template: str, kind: type[review.Filter], read: Callable[..., review.Page[Any]]
) -> tuple[str, int]:
    owner = person().owner
    given = {name: request.args[name] for name in kind.model_fields if request.args.get(name)}
    page: review.Page[Any] = review.Page([], None)
    errors: dict[str, str] = {}
    with rt.store.read() as session:
        try:
            page = read(session, owner, kind.from_form(given))
        except BadInput as refusal:
            if refusal.fields.keys() & {"before", "limit"}:
                raise BadInput("That is not a page of this list. Open Review afresh.") from None
            errors = refusal.fields
        context = {
            "versions": review.versions_in(session, page.rows),
            "prompts": review.prompt_names(session, owner),
            "replaced": review.arguments_before(session, page.rows) if template == "calls" else {},
        }
    html = render_template(
        f"envoy/review/{template}.html",
        page=page,
        is_first=given.pop("before", None) is None,
        given=given,
        errors=errors,
        assistants=sorted(rt.store.config(owner).assistants),
        **context,
    )
    return html, 422 if errors else 200

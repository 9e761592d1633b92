"""The operator's page of prices."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from envoy_flask.blueprints.access import operators
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.view import notify
from envoy_flask.db.store import advisory_lock
from envoy_flask.db.tables.usage import Price
from envoy_flask.errors import BadInput
from envoy_flask.live import display
from envoy_flask.usage import prices
from envoy_flask.usage.prices import Rates

bp = Blueprint("prices", __name__, url_prefix="/prices")


@dataclass(frozen=True)
class Listing:
    model: str
    source: str
    """`own`, `listed`, `free` or `unknown`."""
    rates: Rates | Price | None = None


@bp.get("")
@operators
def index() -> str:
    offered = {choice.id: choice.model.demo for choice in rt.models.offered(person().owner)}
    prices.load_library()
    with rt.store.read() as session:
        models = offered.keys() | set(session.scalars(select(Price.model)))
        listings = [
            Listing(model, "free") if offered.get(model) else _listing(session, model)
            for model in sorted(models)
        ]
    return render_template("envoy/prices/index.html", listings=listings, display=display)


def _listing(session: Session, model: str) -> Listing:
    if own := session.get(Price, model):
        return Listing(model, "own", own)
    listed = prices.list_price(session, model)
    return Listing(model, "listed" if listed else "unknown", listed)


@bp.get("/edit")
@operators
def edit() -> str:
    model = request.args.get("model", "")
    prices.load_library()
    with rt.store.read() as session:
        rates = _listing(session, model).rates if model else None
    values = {name: getattr(rates, name, None) for name in Rates.model_fields}
    return _form(values | {"model": model}, {})


@bp.post("/edit")
@operators
def save() -> ResponseReturnValue:
    try:
        price = prices.OwnPrice.from_form(request.form)
    except BadInput as refusal:
        return _form(request.form, refusal.fields), refusal.status
    with rt.store.write() as session:
        advisory_lock(session, "prices")
        session.merge(Price(**dict(price)))
    notify(f"The price of {price.model} is saved. It applies from the next step.")
    return redirect(url_for(".index"), 303)


@bp.post("/remove")
@operators
def remove() -> ResponseReturnValue:
    with rt.store.write() as session:
        session.execute(delete(Price).where(Price.model == request.form.get("model", "")))
    notify("Your price is removed.")
    return redirect(url_for(".index"), 303)


def _form(values: Mapping[str, Any], errors: Mapping[str, str]) -> str:
    return render_template("envoy/prices/edit.html", values=values, errors=errors)

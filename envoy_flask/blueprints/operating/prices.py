"""The operator's page of prices."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select
from sqlalchemy.orm import Session

from envoy_flask.blueprints.access import operators
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.view import notify
from envoy_flask.catalog.edits import suggestion
from envoy_flask.db.store import advisory_lock
from envoy_flask.db.tables.change import record_change
from envoy_flask.db.tables.usage import Price
from envoy_flask.errors import BadInput
from envoy_flask.forms import Overtaken, as_opened, merge_fields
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
        values = _rates_of(session, model) | {"model": model}
    return _form(values | {"opened": as_opened(values)}, {})


def _rates_of(session: Session, model: str) -> dict[str, Any]:
    rates = _listing(session, model).rates if model else None
    return {name: getattr(rates, name, None) for name in Rates.model_fields}


@bp.post("/edit")
@operators
def save() -> ResponseReturnValue:
    try:
        price = prices.OwnPrice.from_form(request.form)
    except BadInput as refusal:
        return _form(request.form, refusal.fields), refusal.status
    prices.load_library()
    try:
        with rt.store.write() as session:
            advisory_lock(session, "prices")
            now = _rates_of(session, price.model) | {"model": price.model}
            # A form that was opened blank, or for another model, has seen none of this one's price.
            opened = request.form.get("opened")
            if opened and not opened.endswith(as_opened({"model": price.model})[1:]):
                opened = "{}" if session.get(Price, price.model) else None
            values = merge_fields(opened, dict(price), now)
            if values["input"] is None or values["output"] is None:
                values = dict(price)  # It has been removed meanwhile.
            session.merge(Price(**values))
            record_change(session, None, person(), "price", price.model, now, values)
    except Overtaken as refusal:
        return _form(
            refusal.values | {"opened": as_opened(now)}, {}, refusal.message
        ), refusal.status
    notify(f"The price of {price.model} is saved. It applies from the next step.")
    if price.model not in (offered := [choice.id for choice in rt.models.offered(person().owner)]):
        notify(
            f"No model {price.model} is offered.{suggestion(price.model, offered)}",
            "warning",
        )
    return redirect(url_for(".index"), 303)


@bp.post("/remove")
@operators
def remove() -> ResponseReturnValue:
    with rt.store.write() as session:
        advisory_lock(session, "prices")
        if price := session.get(Price, request.form.get("model", "")):
            before = _rates_of(session, price.model)
            record_change(session, None, person(), "price", price.model, before, None, "removed")
            session.delete(price)
    notify("Your price is removed.")
    return redirect(url_for(".index"), 303)


def _form(values: Mapping[str, Any], errors: Mapping[str, str], conflict: str = "") -> str:
    return render_template(
        "envoy/prices/edit.html", values=values, errors=errors, conflict=conflict
    )

"""The operator's page of prices."""

from dataclasses import dataclass
from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select
from sqlalchemy.orm import Session

from envoy_flask.blueprints.access import operators
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.form_pages import Page, render_form
from envoy_flask.blueprints.view import notify
from envoy_flask.db.tables.change import hold_history, record_change
from envoy_flask.db.tables.usage import Price
from envoy_flask.errors import BadInput
from envoy_flask.saves import Overtaken, Values, changed_fields, read_opened
from envoy_flask.text import suggestion
from envoy_flask.usage import prices
from envoy_flask.usage.prices import Rates

bp = Blueprint("prices", __name__, url_prefix="/prices")

_EDITOR = "envoy/prices/edit.html"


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
    return render_template("envoy/prices/index.html", listings=listings)


def _listing(session: Session, model: str) -> Listing:
    if own := session.get(Price, model):
        return Listing(model, "own", own)
    listed = prices.list_price(session, model)
    return Listing(model, "listed" if listed else "unknown", listed)


@bp.get("/edit")
@operators
def edit() -> Page:
    model = request.args.get("model", "")
    prices.load_library()
    with rt.store.read() as session:
        values = _rates_of(session, model) | {"model": model}
    return render_form(_EDITOR, values)


def _rates_of(session: Session, model: str) -> dict[str, Any]:
    rates = _listing(session, model).rates if model else None
    return {name: getattr(rates, name, None) for name in Rates.model_fields}


@bp.post("/edit")
@operators
def save() -> ResponseReturnValue:
    prices.load_library()
    try:
        price = prices.OwnPrice.from_form(request.form)
        with rt.store.write() as session:
            _set_price(session, price, read_opened(request.form))
    except (BadInput, Overtaken) as refusal:
        return render_form(_EDITOR, {}, refusal)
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
        hold_history(session, None)
        if price := session.get(Price, request.form.get("model", "")):
            before = _rates_of(session, price.model)
            record_change(session, None, person(), "price", price.model, before, None, "removed")
            session.delete(price)
    notify("Your price is removed.")
    return redirect(url_for(".index"), 303)


def _set_price(session: Session, price: prices.OwnPrice, opened: Values) -> None:
    hold_history(session, None)
    values = dict(price)
    saved = _rates_of(session, price.model) | {"model": price.model}
    if session.get(Price, price.model):
        # A form that was opened blank, or for another model, has seen none of this one's price.
        seen = opened if opened.get("model") == price.model else {"model": price.model}
        values = saved | changed_fields(seen, values, saved)
    session.merge(Price(**values))
    record_change(session, None, person(), "price", price.model, saved, values)

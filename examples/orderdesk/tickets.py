"""A stand-in for a helpdesk: a form that sends a customer's ticket to the automation."""

from flask import Blueprint, flash, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_login import current_user, login_required

from envoy_flask import Envoy, Refusal

from .models import Order, db


def blueprint(envoy: Envoy) -> Blueprint:
    bp = Blueprint("tickets", __name__)

    @bp.post("/orders/<int(max=999999999):order_id>")
    @login_required  # type: ignore[untyped-decorator]
    def arrive(order_id: int) -> ResponseReturnValue:
        order = db.one_or_404(Order.of(current_user.company).filter_by(id=order_id))
        ticket = {"order": order.id, "text": request.form["text"]}
        try:
            envoy.trigger(
                "new-ticket", input=ticket, idempotency_key=request.form["id"], owner=order.company
            )
            flash("The ticket is with the assistant. A refund that it drafts waits for the admin.")
        except Refusal as refusal:
            flash(refusal.message)
        return redirect(url_for("desk.order", order_id=order.id))

    return bp

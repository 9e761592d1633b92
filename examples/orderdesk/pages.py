"""The desk's own pages. They know nothing of Envoy: the panel is one call in base.html."""

import re
import uuid

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_login import LoginManager, current_user, login_user, logout_user
from flask_wtf.csrf import CSRFError
from werkzeug.security import check_password_hash

from .models import Order, User, db, load_user

bp = Blueprint("desk", __name__)
logins = LoginManager()
logins.user_loader(load_user)

# Browsers read "//x" and "/\x" as the site x, and skip tabs and newlines.
_LOCAL_PATH = re.compile(r"/(?!/)[^\\\x00-\x1f\x7f]*")


@bp.before_request
def require_user() -> ResponseReturnValue | None:
    if current_user.is_authenticated or request.endpoint == "desk.sign_in":
        return None
    return to_sign_in()


def to_sign_in() -> ResponseReturnValue:
    back = None if request.endpoint in ("desk.orders", "desk.sign_out") else request.path
    return redirect(url_for("desk.sign_in", next=back))


logins.unauthorized_handler(to_sign_in)


@bp.app_errorhandler(CSRFError)
def offer_the_form_again(_: CSRFError) -> ResponseReturnValue:
    """A page from an earlier session has the wrong token. Its form comes back with a new one."""
    error = "That page was out of date, so nothing was sent. Try again."
    if request.endpoint == "desk.sign_in":
        return render_template("sign_in.html", error=error), 400
    if not current_user.is_authenticated:
        return to_sign_in()
    if request.endpoint == "tickets.arrive" and request.view_args:
        return order(request.view_args["order_id"], error), 400
    return redirect(request.path, 303)


@bp.get("/")
def orders() -> str:
    return render_template("orders.html", orders=db.session.scalars(Order.of(current_user.company)))


@bp.get("/orders/<int(max=999999999):order_id>")
def order(order_id: int, error: str | None = None) -> str:
    found = db.one_or_404(Order.of(current_user.company).filter_by(id=order_id))
    return render_template("order.html", order=found, ticket_id=uuid.uuid4().hex, error=error)


@bp.route("/sign-in", methods=["GET", "POST"])
def sign_in() -> ResponseReturnValue:
    if request.method == "GET":
        return render_template("sign_in.html")
    user = db.session.scalar(db.select(User).filter_by(name=request.form["name"].strip()))
    if user is None or not check_password_hash(user.password_hash, request.form["password"]):
        return render_template("sign_in.html", error="The name or the password is wrong."), 401
    login_user(user)
    wanted = request.args.get("next", "")
    return redirect(wanted if _LOCAL_PATH.fullmatch(wanted) else url_for(".orders"))


@bp.route("/sign-out", methods=["GET", "POST"])
def sign_out() -> ResponseReturnValue:
    # Any site can link here, so a link only asks.
    if request.method != "POST":
        return render_template("sign_out.html")
    logout_user()
    return redirect(url_for(".sign_in"))

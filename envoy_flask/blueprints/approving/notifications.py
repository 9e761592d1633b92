"""The page on which a person turns their email on or off."""

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import delete

from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.view import notify
from envoy_flask.db.store import advisory_lock
from envoy_flask.db.tables.webhook import Muted

bp = Blueprint("notifications", __name__, url_prefix="/notifications")


@bp.get("")
def index() -> str:
    with rt.store.read() as session:
        is_on = session.get(Muted, person().id) is None
    is_set_up = bool(rt.settings.smtp_url)
    return render_template("envoy/approvals/notifications.html", is_on=is_on, is_set_up=is_set_up)


@bp.post("")
def save() -> ResponseReturnValue:
    with rt.store.write() as session:
        advisory_lock(session, f"muted:{person().id}")
        if "email" in request.form:
            session.execute(delete(Muted).where(Muted.user_id == person().id))
        else:
            session.merge(Muted(user_id=person().id))
    notify(f"Email is {'on' if 'email' in request.form else 'off'}.")
    return redirect(url_for(".index"), 303)

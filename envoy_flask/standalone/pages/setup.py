"""The page behind the link that creates the first admin."""

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from envoy_flask.blueprints.access import anyone, repeatable
from envoy_flask.blueprints.current import rt
from envoy_flask.blueprints.view import notify
from envoy_flask.errors import BadInput, Conflict, Missing
from envoy_flask.standalone import first_admin, sessions

bp = Blueprint("setup", __name__)


@bp.route("/setup", methods=["GET", "POST"])
@repeatable
@anyone
def index() -> ResponseReturnValue:
    if not rt.settings.password_sign_in:
        raise Missing("Passwords are switched off, so this link is not needed.")
    if not first_admin.is_needed(rt):
        return _spent()
    if request.method != "POST":
        return render_template("envoy/accounts/setup.html", errors={})
    code, name, password = (request.form.get(key, "") for key in ("code", "name", "password"))
    try:
        account = first_admin.create(rt, code, name, password)
    except BadInput as refusal:
        return render_template("envoy/accounts/setup.html", errors=refusal.fields), refusal.status
    except Conflict:
        return _spent()
    sessions.begin(rt.store, account)
    return redirect(f"{request.script_root}/", 303)


def _spent() -> ResponseReturnValue:
    notify("That link has been used: there is an admin already.", "info")
    # A browser carries the fragment over a redirect unless it is given another.
    return redirect(url_for("accounts.session.sign_in", _anchor=""), 303)

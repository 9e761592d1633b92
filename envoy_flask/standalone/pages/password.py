"""Changing one's own password."""

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.view import notify
from envoy_flask.calls import lapses
from envoy_flask.errors import BadInput, LimitReached, Missing
from envoy_flask.standalone import accounts, passwords, sessions

bp = Blueprint("password", __name__)


@bp.before_request
def require_a_password() -> None:
    if not rt.settings.password_sign_in or not person().user.password_hash:
        raise Missing("You have no password here: you sign in with single sign-on.")


@bp.get("/password")
def index(errors: dict[str, str] | None = None) -> str:
    return render_template("envoy/accounts/password.html", errors=errors or {})


@bp.post("/password")
def change() -> ResponseReturnValue:
    current, new, again = (request.form.get(key, "") for key in ("current", "password", "again"))
    account, keep_tokens = person().user, "keep_tokens" in request.form
    try:
        if not passwords.verify(rt, account.id, account, current, request.remote_addr or ""):
            raise BadInput("That is not your current password.", field="current")
        if new != again:
            raise BadInput("This differs from the new password above.", field="again")
        account = accounts.set_password(rt.store, account.id, new, keep_tokens=keep_tokens)
    except BadInput as refusal:
        return index(refusal.fields), refusal.status
    except LimitReached as refusal:
        return index({"current": refusal.message}), refusal.status
    sessions.begin(rt.store, account)
    notify("Your password is changed, and you are signed out everywhere else.")
    if not keep_tokens:
        lapses.deny_calls_of_ended_tokens(rt.calls)
        notify("Any API tokens that you had are revoked.")
    return redirect(url_for(".index"), 303)

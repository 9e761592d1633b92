"""Signing in and out."""

import logging
import re

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from envoy_flask.blueprints.access import anyone, repeatable
from envoy_flask.blueprints.current import person_or_none, rt
from envoy_flask.db.tables.account import Account
from envoy_flask.errors import BadInput, LimitReached, NotAllowed, Refusal
from envoy_flask.standalone import accounts, first_admin, passwords, sessions

log = logging.getLogger(__name__)
bp = Blueprint("session", __name__)

# Browsers read a backslash as a slash and skip tabs and newlines, so "/\x" leads to the host x.
_LOCAL_PATH = re.compile(r"/(?!/)[^\\\x00-\x1f\x7f]*")


@bp.route("/sign-in", methods=["GET", "POST"])
@repeatable
@anyone
def sign_in() -> ResponseReturnValue:
    if request.method != "POST":
        return redirect(destination()) if person_or_none() else _form()
    try:
        account = _authenticate(request.form.get("name", ""), request.form.get("password", ""))
    except (BadInput, LimitReached, NotAllowed) as refusal:
        log.info("Refused a sign-in from %s", request.remote_addr)
        return _form(refusal), refusal.status
    sessions.begin(rt.store, account)
    log.info("User %s signed in from %s", account.id, request.remote_addr)
    return redirect(destination(), 303)


@bp.post("/sign-out")
@repeatable
@anyone
def sign_out() -> ResponseReturnValue:
    sessions.end(rt.store)
    return redirect(url_for(".sign_in"), 303)


def _authenticate(name: str, password: str) -> Account:
    if not rt.settings.password_sign_in:
        raise NotAllowed("Passwords are switched off. Use single sign-on.")
    account = accounts.find(rt.store, name)
    right = passwords.verify(
        rt, accounts.id_for(name), account, password, request.remote_addr or ""
    )
    if account is None or not right:
        raise BadInput("The name or the password is wrong.")
    if not account.is_active:
        raise NotAllowed("This account is disabled. Ask an admin.")
    return account


def destination() -> str:
    wanted = request.args.get("next", "")
    return wanted if _LOCAL_PATH.fullmatch(wanted) else f"{request.script_root}/"


def _form(refusal: Refusal | None = None) -> str:
    return render_template(
        "envoy/accounts/sign_in.html",
        refusal=refusal,
        needs_admin=first_admin.is_needed(rt),
        has_provider=bool(rt.settings.oidc_issuer),
        has_passwords=rt.settings.password_sign_in,
    )

"""Signing in through the identity provider, or with a code. Mounted only if there is a provider."""

import json
import logging
import secrets
import time
from typing import TYPE_CHECKING

from flask import Blueprint, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from envoy_flask.blueprints.access import anyone, repeatable
from envoy_flask.blueprints.current import person_or_none, rt
from envoy_flask.blueprints.view import notify
from envoy_flask.errors import BadInput, Refusal
from envoy_flask.standalone import rescue, sessions, sign_on
from envoy_flask.standalone.pages.signing_in import destination

if TYPE_CHECKING:
    from envoy_flask.standalone.oidc import Provider

log = logging.getLogger(__name__)
bp = Blueprint("sign_on", __name__)

_ATTEMPTS = "envoy_sign_ons"
# One attempt for each tab, as far as there is room: a browser drops a cookie of over 4 kB.
_ROOM = 2600
_ATTEMPT_SECONDS = 15 * 60


@bp.get("/sign-in/oidc")
@anyone
def start() -> ResponseReturnValue:
    state, nonce, verifier = (secrets.token_urlsafe(size) for size in (24, 24, 48))
    try:
        url = _provider().authorization_url(state, nonce, verifier)
    except sign_on.SignOnFailed as refusal:
        return _fail(refusal, destination())
    attempt = {"state": state, "nonce": nonce, "verifier": verifier, "next": destination()}
    _remember(attempt | {"at": time.time()})
    return redirect(url)


def _remember(attempt: dict[str, object]) -> None:
    if len(json.dumps([attempt])) > _ROOM:
        attempt["next"] = f"{request.script_root}/"
    attempts = [*session.get(_ATTEMPTS, []), attempt]
    while len(json.dumps(attempts)) > _ROOM:
        del attempts[0]
    session[_ATTEMPTS] = attempts


@bp.get(sign_on.CALLBACK_PATH)
@anyone
def callback() -> ResponseReturnValue:
    attempts = session.get(_ATTEMPTS, [])
    attempt = next((each for each in attempts if each["state"] == request.args.get("state")), None)
    if attempts and "error" in request.args and "state" not in request.args:
        # Some providers leave the state out of a refusal, which signs nobody in.
        attempt = attempts[-1]
    if attempt is None:
        if person_or_none():
            return redirect(f"{request.script_root}/", 303)
        stale = "That sign-in was not started in this browser, or was used already. Try again."
        return _fail(sign_on.SignOnFailed(stale), None)
    session[_ATTEMPTS] = [each for each in attempts if each is not attempt]
    try:
        if time.time() - attempt["at"] > _ATTEMPT_SECONDS:
            raise sign_on.SignOnFailed("That sign-in took over 15 minutes. Try again.")
        claims = _provider().claims_for(request.args, attempt["nonce"], attempt["verifier"])
        account = sign_on.admit(rt.store, rt.settings, claims)
    except (sign_on.SignOnFailed, BadInput) as refusal:
        return _fail(refusal, attempt["next"])
    sessions.begin(rt.store, account, by_password=False)
    log.info("User %s signed in by single sign-on from %s", account.id, request.remote_addr)
    return redirect(attempt["next"], 303)


@bp.route("/sign-in/code", methods=["GET", "POST"])
@repeatable
@anyone
def code() -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("envoy/accounts/code.html", errors={})
    try:
        account = rescue.redeem(rt, request.form.get("code", ""))
    except BadInput as refusal:
        return render_template("envoy/accounts/code.html", errors=refusal.fields), refusal.status
    sessions.begin(rt.store, account, by_password=False)
    log.warning("User %s signed in with a code from %s", account.id, request.remote_addr)
    return redirect(f"{request.script_root}/", 303)


def _provider() -> "Provider":
    from envoy_flask.standalone.oidc import Provider

    site = rt.settings.public_url or request.root_url.rstrip("/")
    return Provider(rt.settings, site + sign_on.CALLBACK_PATH)


def _fail(refusal: Refusal, wanted: str | None) -> ResponseReturnValue:
    """By a redirect, so that the provider's code leaves the address bar."""
    log.warning("Single sign-on from %s failed: %s", request.remote_addr, refusal.message)
    notify(refusal.message, "danger")
    return redirect(url_for("accounts.session.sign_in", next=wanted), 303)

"""The page on which a person makes and revokes their own API tokens."""

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.view import notify
from envoy_flask.db.tables.token import issue_token, revoke_token, tokens_of
from envoy_flask.errors import NotAllowed

_LONGEST_LABEL = 100

bp = Blueprint("tokens", __name__, url_prefix="/tokens")


@bp.before_request
def refuse_tokens() -> None:
    """A leaked token must not be able to outlive its revocation by making other credentials."""
    if request.authorization and request.authorization.type == "bearer":
        raise NotAllowed("An API token cannot manage tokens or accounts. Sign in with a browser.")


@bp.get("")
def index() -> str:
    return _page()


@bp.post("")
def create() -> ResponseReturnValue:
    label = request.form.get("label", "").strip()
    if not 0 < len(label) <= _LONGEST_LABEL:
        error = f"Say what the token is for, in at most {_LONGEST_LABEL} characters."
        return _page(label=label, error=error), 422
    with rt.store.write() as session:
        secret = issue_token(session, person().id, label)
    # No redirect: the secret would have to travel in the cookie or the URL.
    return _page(secret=secret), 201


@bp.post("/<token_id>/revoke")
def revoke(token_id: str) -> ResponseReturnValue:
    with rt.store.write() as session:
        token = revoke_token(session, person().id, token_id)
    notify(f"Revoked “{token.label}”.")
    return redirect(url_for(".index"), 303)


def _page(**context: str) -> str:
    with rt.store.read() as session:
        tokens = tokens_of(session, person().id)
    return render_template("envoy/tokens.html", tokens=tokens, **context)

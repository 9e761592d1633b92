"""The pages of API tokens: making and revoking them, and what each agent has called."""

from collections.abc import Mapping

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.view import notify, public_url
from envoy_flask.calls import direct, lapses
from envoy_flask.catalog import agent_clients, tokens
from envoy_flask.errors import BadInput, NotAllowed

_RECENT_CALLS = 100

bp = Blueprint("tokens", __name__, url_prefix="/tokens")


@bp.before_request
def refuse_tokens() -> None:
    """A leaked token must not be able to outlive its revocation by making other credentials."""
    if request.authorization and request.authorization.type == "bearer":
        raise NotAllowed("An API token cannot manage tokens or accounts. Sign in with a browser.")


@bp.get("")
def index(errors: Mapping[str, str] | None = None, **context: object) -> str:
    me = person()
    return render_template(
        "envoy/tokens.html",
        tokens=tokens.visible_to(rt.catalog, rt.people, me),
        toolsets=[] if rt.catalog.assistants_only(me) else rt.catalog.toolsets_for(me),
        destination=agent_clients.destination,
        errors=errors or {},
        **context,
    )


@bp.post("")
def create() -> ResponseReturnValue:
    toolsets = request.form.getlist("toolsets")
    try:
        secret = tokens.create(
            rt.catalog, person(), tokens.NewToken.from_form(request.form), toolsets
        )
    except (BadInput, NotAllowed) as refusal:
        fields = getattr(refusal, "fields", {})
        is_named = not fields.keys().isdisjoint({"label", "days"})
        return index(fields if is_named else {"toolsets": refusal.message}), refusal.status
    # No redirect: the secret would have to travel in the cookie or the URL.
    return index(secret=secret, served={key: public_url(f"/mcp/{key}") for key in toolsets}), 201


@bp.get("/<token_id>")
def show(token_id: str) -> str:
    token, holder = tokens.find(rt.catalog, rt.people, person(), token_id)
    calls = [c for c in direct.recent(rt.calls, token, _RECENT_CALLS) if c.owner == person().owner]
    return render_template("envoy/agent.html", token=token, holder=holder, calls=calls)


@bp.post("/<token_id>/revoke")
def revoke(token_id: str) -> ResponseReturnValue:
    token, _ = tokens.find(rt.catalog, rt.people, person(), token_id)
    tokens.revoke(rt.catalog, token)
    lapses.deny_calls_of_ended_tokens(rt.calls)
    notify(f"Revoked “{token.label}”.")
    return redirect(url_for(".index"), 303)

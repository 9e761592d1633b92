"""The consent page, and the two addresses that a client posts to."""

from urllib.parse import urlsplit

from authlib.oauth2.rfc6749 import OAuth2Error
from flask import Blueprint, make_response, render_template, request
from werkzeug import Response

from envoy_flask.blueprints import failures, guard
from envoy_flask.blueprints.access import repeatable, sessionless
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.oauth import clients
from envoy_flask.blueprints.oauth.discovery import ISSUER_PATH
from envoy_flask.blueprints.oauth.protocol import Server, requested_toolset
from envoy_flask.blueprints.tokens import refuse_tokens
from envoy_flask.calls import direct
from envoy_flask.calls.gathering import Gatherer
from envoy_flask.catalog import agent_clients
from envoy_flask.errors import BadInput, NotAllowed, Refusal

bp = Blueprint("oauth", __name__, url_prefix=ISSUER_PATH)

# Browsers hold every redirect after a form to `form-action`, and the client's are not known.
_CONSENT_POLICY = guard.POLICY.replace("form-action 'self'; ", "").replace(
    "frame-ancestors 'self'", "frame-ancestors 'none'"
)


@bp.route("/authorize", methods=["GET", "POST"])
@repeatable
def authorize() -> Response:
    refuse_tokens()
    server, me = Server(clients.described), person()
    try:
        grant = server.get_consent_grant(end_user=me)
    except OAuth2Error as error:
        # Anyone can register a redirect, so nobody is sent there without pressing something.
        problem = f"The agent's request cannot be used. {error.description or error.error}"
        raise BadInput(problem) from None
    client, redirect_uri, toolset = grant.request.client, grant.redirect_uri, requested_toolset()
    assert redirect_uri
    if request.method == "POST" and request.form.get("decision") != "allow":
        return server.create_authorization_response(grant=grant)
    settings = rt.store.config(me.owner).preferences
    if reason := agent_clients.refusal(settings, client.id, redirect_uri):
        raise NotAllowed(reason)
    direct.admit(rt.calls, me, toolset, None)
    if request.method == "POST":
        return server.create_authorization_response(grant=grant, grant_user=me)
    with direct.admitted_caller(rt.calls, me, toolset) as caller, rt.app.app_context():
        tools = Gatherer.of(rt.calls, caller).offered()
    page = render_template(
        "envoy/consent.html",
        client=client,
        publisher=urlsplit(client.id).hostname if clients.has_document(client.id) else None,
        destination=agent_clients.destination(redirect_uri),
        toolset=toolset,
        tools=tools,
    )
    return make_response(page, {"Content-Security-Policy": _CONSENT_POLICY})


@bp.post("/token")
@sessionless
def token() -> Response:
    return Server(clients.named).create_token_response()


@bp.post("/register")
@sessionless
def register() -> Response:
    return Server(clients.named).create_endpoint_response("client_registration")


@bp.errorhandler(Refusal)
def _refuse(refusal: Refusal) -> Response:
    """A client reads OAuth's form of an error, and a person reads a page."""
    if request.endpoint == "envoy.oauth.authorize":
        return failures.respond(refusal)
    body = {"error": "temporarily_unavailable", "error_description": refusal.message}
    return make_response(body, refusal.status)

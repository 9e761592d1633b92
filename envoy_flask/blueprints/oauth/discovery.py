"""How a client that has only a toolset's address finds the rest (RFCs 9728 and 8414)."""

from typing import Any
from urllib.parse import quote

from flask import Blueprint, Response, request
from flask.blueprints import BlueprintSetupState

from envoy_flask.blueprints.access import unguarded
from envoy_flask.blueprints.current import rt
from envoy_flask.blueprints.view import public_url
from envoy_flask.errors import Missing
from envoy_flask.tools.toolsets import TOOLSET_KEY

# An issuer with a path of its own leaves a host's own OAuth server its addresses.
ISSUER_PATH = "/mcp-oauth"
GRANT_TYPES = ["authorization_code", "refresh_token"]

_OF_RESOURCE = "/.well-known/oauth-protected-resource"
_OF_SERVER = "/.well-known/oauth-authorization-server"

bp = Blueprint("oauth_discovery", __name__)


def issuer() -> str:
    return public_url(ISSUER_PATH)


def address_of(toolset: str) -> str:
    return public_url(f"/mcp/{toolset}")


def toolset_at(resource: str) -> str | None:
    """The toolset whose address this is, if it is one of ours."""
    start, _, key = resource.removesuffix("/").rpartition("/")
    is_ours = f"{start}/".lower() == address_of("").lower()
    return key if is_ours and TOOLSET_KEY.fullmatch(key) else None


def challenge(response: Response) -> Response:
    """Tell a client that a toolset has turned away where to get a token."""
    if response.status_code == 401:
        toolset = quote((request.view_args or {})["toolset"])
        metadata = public_url(f"{_OF_RESOURCE}/mcp/{toolset}")
        error = 'error="invalid_token", ' if request.authorization else ""
        response.headers["WWW-Authenticate"] = f'Bearer {error}resource_metadata="{metadata}"'
    return response


@bp.get(f"{_OF_RESOURCE}/mcp/<toolset>", strict_slashes=False)
@unguarded
def resource(toolset: str) -> dict[str, Any]:
    """The same for any key, so a stranger does not learn which toolsets there are."""
    if not TOOLSET_KEY.fullmatch(toolset):
        raise Missing("No toolset can have that key.")
    return {
        "resource": address_of(toolset),
        "resource_name": rt.host.name,
        "authorization_servers": [issuer()],
        "bearer_methods_supported": ["header"],
    }


@bp.get(ISSUER_PATH + _OF_SERVER)
@unguarded
def server() -> dict[str, Any]:
    return {
        "issuer": issuer(),
        "authorization_endpoint": f"{issuer()}/authorize",
        "token_endpoint": f"{issuer()}/token",
        "registration_endpoint": f"{issuer()}/register",
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": GRANT_TYPES,
        "token_endpoint_auth_methods_supported": ["none"],
        "code_challenge_methods_supported": ["S256"],
        "client_id_metadata_document_supported": True,
        "authorization_response_iss_parameter_supported": True,
    }


@bp.get(f"{ISSUER_PATH}/.well-known/openid-configuration")
@unguarded
def server_under_a_path() -> dict[str, Any]:
    """Where clients look last, and the only place that reaches an app behind a proxy's path.

    They insist on OpenID's fields here, though Envoy signs nothing.
    """
    return server() | {
        "jwks_uri": f"{issuer()}/keys",
        "subject_types_supported": ["public"],
        "id_token_signing_alg_values_supported": [],
    }


@bp.get(f"{ISSUER_PATH}/keys")
@unguarded
def keys() -> dict[str, Any]:
    return {"keys": []}


@bp.record
def _serve_at_the_root(state: BlueprintSetupState) -> None:
    """The standards put the well-known part first, and Envoy's prefix after it."""
    prefix, name = state.url_prefix or "", f"{state.name_prefix}.{state.name}"
    state.app.add_url_rule(f"{_OF_SERVER}{prefix}{ISSUER_PATH}", f"{name}.server", server)
    if prefix:
        rule = f"{_OF_RESOURCE}{prefix}/mcp/<toolset>"
        state.app.add_url_rule(rule, f"{name}.resource", resource, strict_slashes=False)

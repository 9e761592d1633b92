"""Authlib's server, with what it lacks: resources (RFC 8707), S256 alone, and rotation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from authlib.common.security import is_secure_transport
from authlib.integrations.flask_oauth2 import AuthorizationServer
from authlib.integrations.flask_oauth2.requests import FlaskJsonRequest, FlaskOAuth2Request
from authlib.oauth2.rfc6749 import (
    AuthorizationCodeGrant,
    AuthorizationCodeMixin,
    InvalidGrantError,
    JsonResponse,
    OAuth2Error,
    OAuth2Request,
    RefreshTokenGrant,
    TokenMixin,
)
from authlib.oauth2.rfc7636 import CodeChallenge
from authlib.oauth2.rfc9207 import IssuerParameter
from flask import Request, request

from envoy_flask.blueprints.current import rt
from envoy_flask.blueprints.oauth.clients import Client
from envoy_flask.blueprints.oauth.discovery import address_of, issuer, toolset_at
from envoy_flask.blueprints.oauth.registration import Registration
from envoy_flask.catalog import agent_connections
from envoy_flask.db.tables.oauth import AuthorizationCode
from envoy_flask.db.tables.token import Token, digest_of
from envoy_flask.errors import Unavailable
from envoy_flask.person import Person


class InvalidTarget(OAuth2Error):
    error = "invalid_target"


def requested_toolset() -> str:
    resources = request.values.getlist("resource")
    if len(resources) == 1 and (toolset := toolset_at(resources[0])):
        return toolset
    raise InvalidTarget("Give one 'resource': the address of a toolset on this server.")


@dataclass(frozen=True)
class _Code(AuthorizationCodeMixin):
    row: AuthorizationCode
    code_challenge: str
    code_challenge_method: str = "S256"

    def get_redirect_uri(self) -> str:
        return self.row.redirect_uri


@dataclass(frozen=True)
class _Connection(TokenMixin):
    row: Token

    def check_client(self, client: Client) -> bool:
        return client.id == self.row.client_id

    def get_scope(self) -> str | None:
        # Scopes grant nothing here, so a client may repeat any that it likes.
        return request.form.get("scope")


class _CodeGrant(AuthorizationCodeGrant[Client, Person, _Code]):
    TOKEN_ENDPOINT_AUTH_METHODS = ["none"]  # noqa: RUF012

    def validate_authorization_request_payload(self, redirect_uri: str) -> None:
        super().validate_authorization_request_payload(redirect_uri)
        requested_toolset()

    def save_authorization_code(self, code: str, request: OAuth2Request[Client, Person]) -> None:
        toolset = requested_toolset()
        row = AuthorizationCode(
            digest=digest_of(code),
            client_id=request.client.id,
            label=request.client.name,
            user_id=request.user.id,
            owner=request.user.owner,
            toolset=toolset,
            resource=address_of(toolset),
            redirect_uri=request.payload.redirect_uri,
            code_challenge=request.payload.data["code_challenge"],
        )
        agent_connections.keep_code(rt.store, row)

    def query_authorization_code(self, code: str, client: Client) -> _Code | None:
        row = agent_connections.live_code(rt.store, code, client.id)
        return _Code(row, row.code_challenge) if row else None

    def create_token_response(self) -> JsonResponse:
        code = self.request.authorization_code.row
        _check_still_good(code)
        return _answer(agent_connections.redeem(rt.store, code))


class _RefreshGrant(RefreshTokenGrant[Client, Person, _Connection]):
    TOKEN_ENDPOINT_AUTH_METHODS = ["none"]  # noqa: RUF012

    def authenticate_refresh_token(self, refresh_token: str) -> _Connection | None:
        row = agent_connections.connection_of(rt.store, refresh_token)
        return _Connection(row) if row else None

    def create_token_response(self) -> JsonResponse:
        token = self.request.refresh_token.row
        _check_still_good(token)
        return _answer(agent_connections.rotate(rt.store, token.id, request.form["refresh_token"]))


def _check_still_good(given: AuthorizationCode | Token) -> None:
    if "resource" in request.values and address_of(requested_toolset()) != given.resource:
        raise InvalidTarget("The person allowed another 'resource'.")
    holder = rt.host.load(given.user_id)
    if holder is None or holder.owner != given.owner:
        raise InvalidGrantError("The person who allowed this no longer has access.")


def _answer(issued: tuple[str, str] | None) -> JsonResponse:
    """Authlib would save and then spend in two steps. One transaction has done both."""
    if issued is None:
        raise InvalidGrantError("This was used before or has been withdrawn. Connect again.")
    access, refresh = issued
    seconds = int(agent_connections.ACCESS_LIFE.total_seconds())
    body = {"access_token": access, "refresh_token": refresh, "expires_in": seconds}
    return JsonResponse(body | {"token_type": "Bearer"})


class _S256(CodeChallenge):
    SUPPORTED_CODE_CHALLENGE_METHOD = ["S256"]  # noqa: RUF012


class _Issuer(IssuerParameter):
    def get_issuer(self) -> str:
        return issuer()


class Server(AuthorizationServer[Client, Person]):
    def __init__(self, find_client: Callable[[str], Client | None]) -> None:
        if not is_secure_transport(issuer()):
            raise Unavailable(
                "Agents connect by URL only over HTTPS, or on localhost. "
                "Behind a proxy, set ENVOY_PUBLIC_URL to the https address."
            )
        super().__init__(query_client=find_client)
        self.register_grant(_CodeGrant, [_S256()])
        self.register_grant(_RefreshGrant)
        self.register_endpoint(Registration)
        self.register_extension(_Issuer())

    def create_oauth2_request(self, _: Any) -> FlaskOAuth2Request[Client, Person]:
        return FlaskOAuth2Request(_as_the_public_sees_it())

    def create_json_request(self, _: Any) -> FlaskJsonRequest:
        return FlaskJsonRequest(_as_the_public_sees_it())


def _as_the_public_sees_it() -> Request:
    """Authlib refuses plain HTTP, which is what arrives from a proxy that has ended TLS."""
    request.url = f"{issuer()}/{request.path.rpartition('/')[2]}"
    return request

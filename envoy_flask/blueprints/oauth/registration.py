"""Dynamic registration (RFC 7591). Strangers can reach it, so what it stores is bounded."""

import hmac
from typing import Any

from authlib.oauth2.rfc6749 import JsonRequest
from authlib.oauth2.rfc7591 import ClientRegistrationEndpoint, InvalidRedirectURIError
from flask import request
from sqlalchemy import delete, select

from envoy_flask.blueprints.current import rt
from envoy_flask.blueprints.oauth.clients import Client, name_in
from envoy_flask.blueprints.oauth.discovery import GRANT_TYPES
from envoy_flask.catalog.agent_clients import destination
from envoy_flask.db.tables.oauth import RegisteredClient
from envoy_flask.errors import LimitReached
from envoy_flask.usage.rate_limits import HOUR, RateLimiter

REGISTRATIONS_AN_HOUR = 60
MOST_UNCLAIMED_CLIENTS = 1000
_MOST_REDIRECTS = 10


class Registration(ClientRegistrationEndpoint[Client]):
    def authenticate_token(self, request: JsonRequest) -> bool:
        return True

    def get_server_metadata(self) -> None:
        return None

    def extract_client_metadata(self, request: JsonRequest) -> dict[str, Any]:
        """What Envoy does not offer is replaced, as the standard allows, and not refused."""
        asked = super().extract_client_metadata(request)
        usable = [uri for uri in asked.get("redirect_uris") or () if destination(uri)]
        if not 0 < len(usable) <= _MOST_REDIRECTS:
            raise InvalidRedirectURIError(
                f"Give 1 to {_MOST_REDIRECTS} redirect_uris of up to 500 characters: https, "
                "http on localhost, or an app's own scheme such as com.example.app."
            )
        return {
            "client_name": name_in(asked),
            "redirect_uris": usable,
            "token_endpoint_auth_method": "none",
            "grant_types": GRANT_TYPES,
            "response_types": ["code"],
        }

    def save_client(
        self, client_info: dict[str, Any], client_metadata: dict[str, Any], request: JsonRequest
    ) -> Client:
        client = Client(
            client_info["client_id"],
            client_metadata["client_name"],
            client_metadata["redirect_uris"],
        )
        _keep(RegisteredClient(**vars(client), source=_source()))
        return client


def _keep(client: RegisteredClient) -> None:
    """The oldest that nobody has allowed make room, so a flood cannot close registration."""
    unclaimed = ~RegisteredClient.allowed
    with rt.store.write() as session:
        limiter = RateLimiter(session, RegisteredClient.created_at, HOUR, "oauth clients")
        theirs = RegisteredClient.source == client.source
        if minutes := limiter.minutes_to_wait(REGISTRATIONS_AN_HOUR, theirs, unclaimed):
            raise LimitReached(f"Too many clients from this address. Try again in {minutes} min.")
        newest = select(RegisteredClient.id).where(unclaimed)
        newest = newest.order_by(RegisteredClient.created_at.desc())
        surplus = RegisteredClient.id.in_(newest.offset(MOST_UNCLAIMED_CLIENTS - 1))
        session.execute(delete(RegisteredClient).where(surplus, unclaimed))
        session.add(client)


def _source() -> str:
    key, address = repr(rt.secret_keys[0]), request.remote_addr or ""
    return hmac.new(key.encode(), address.encode(), "sha256").hexdigest()

"""Who is asking: a client that registered (RFC 7591), or one whose id is its document's address."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from authlib.oauth2.rfc6749 import ClientMixin

from envoy_flask.blueprints.current import rt
from envoy_flask.blueprints.oauth import client_documents
from envoy_flask.blueprints.oauth.discovery import GRANT_TYPES
from envoy_flask.catalog.agent_clients import destination, is_same_redirect
from envoy_flask.catalog.tokens import LONGEST_LABEL
from envoy_flask.db.tables.oauth import RegisteredClient


@dataclass(frozen=True)
class Client(ClientMixin):
    """Every client is public. A secret that anyone can have for the asking would prove nothing."""

    id: str
    name: str = ""
    redirect_uris: Sequence[str] = ()

    def get_client_id(self) -> str:
        return self.id

    def get_default_redirect_uri(self) -> None:
        return None

    def get_allowed_scope(self, scope: str | None) -> str:
        """The toolset is the scope, so whatever else is asked for is ignored."""
        return ""

    def check_redirect_uri(self, redirect_uri: str) -> bool:
        is_known = any(is_same_redirect(each, redirect_uri) for each in self.redirect_uris)
        return is_known and destination(redirect_uri) is not None

    def check_endpoint_auth_method(self, method: str, endpoint: str) -> bool:
        return method == "none"

    def check_response_type(self, response_type: str) -> bool:
        return response_type == "code"

    def check_grant_type(self, grant_type: str) -> bool:
        return grant_type in GRANT_TYPES


def has_document(client_id: str) -> bool:
    return client_id.startswith("https://")


def described(client_id: str) -> Client | None:
    """With its name and redirects. Raises `BadInput` for a document that cannot be used."""
    if not has_document(client_id):
        return _registered(client_id)
    document = client_documents.fetch_client_document(client_id)
    return Client(client_id, name_in(document), document["redirect_uris"])


def named(client_id: str) -> Client | None:
    """Enough to match with a code or a token. It fetches nothing, since strangers can ask."""
    return Client(client_id) if has_document(client_id) else _registered(client_id)


def _registered(client_id: str) -> Client | None:
    with rt.store.peek() as session:
        row = session.get(RegisteredClient, client_id)
    return Client(row.id, row.name, row.redirect_uris) if row else None


def name_in(metadata: Mapping[str, Any]) -> str:
    words = str(metadata.get("client_name") or "").split()
    name = "".join(filter(str.isprintable, " ".join(words)))
    return name[:LONGEST_LABEL].strip() or "Unnamed client"

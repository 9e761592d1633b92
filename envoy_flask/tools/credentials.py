"""A person's own account with a service: a token that they paste, or an OAuth 2 connection."""

import re
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import httpx2

from envoy_flask.tools.errors import DeclarationError, Forbidden, ToolError
from envoy_flask.tools.token_answers import NoToken, standardised

Json = dict[str, Any]
_FromSettings = str | Callable[[Any], str]
_TIMEOUT_SECONDS = 15
_SECRET_METHODS = ("client_secret_basic", "client_secret_post")
_OWN_PARAMS = {
    *("client_id", "code_challenge", "code_challenge_method", "code_verifier", "redirect_uri"),
    *("response_type", "scope", "state", "url"),
}


@dataclass(frozen=True)
class Credential:
    """With `authorize_url` it is an OAuth 2 connection. A function gets the plugin's settings.

    A subclass may bring its own `begin`, `finish` and `refresh`. They raise `ToolError` where they
    get no token. `Forbidden` from `refresh` says that the grant is dead, and ends the connection.
    """

    key: str
    _: KW_ONLY
    label: str = ""
    help: str = ""
    """Where a person finds their token."""
    authorize_url: _FromSettings = ""
    token_url: _FromSettings = ""
    client_id: _FromSettings = ""
    client_secret: _FromSettings = field(default="", repr=False)
    scopes: Sequence[str] = ()
    authorize_params: Mapping[str, str] = field(default_factory=dict, hash=False)
    """More for the query of `authorize_url`, such as Google's `access_type`."""

    def __post_init__(self) -> None:
        if not (isinstance(self.key, str) and re.fullmatch(r"[A-Za-z0-9][\w.-]{0,99}", self.key)):
            raise DeclarationError(
                f"{self.key!r} cannot be a credential's key.",
                "Use up to 100 letters, digits, dots, underscores or hyphens.",
            )
        if bool(self.authorize_url) != bool(self.token_url and self.client_id):
            raise DeclarationError(
                f"The credential {self.key!r} has only part of what OAuth needs.",
                "Give authorize_url, token_url and client_id together.",
            )
        if taken := sorted(_OWN_PARAMS.intersection(self.authorize_params)):
            raise DeclarationError(
                f"The credential {self.key!r} has {taken[0]!r} in its authorize_params.",
                "Leave it out, as Envoy sets it.",
            )

    @property
    def name(self) -> str:
        return self.label or self.key

    @property
    def signs_in(self) -> bool:
        return bool(self.authorize_url)

    def begin(self, settings: Any, redirect_uri: str) -> Json:
        """The `url` to send a person to, its `state`, and whatever else `finish` needs."""
        verifier = secrets.token_urlsafe(48)
        with self._client(settings, redirect_uri) as client:
            address = _resolved(self.authorize_url, settings)
            url, state = client.create_authorization_url(
                address, code_verifier=verifier, **self.authorize_params
            )
        return {"url": url, "state": state, "verifier": verifier, "redirect_uri": redirect_uri}

    def finish(self, settings: Any, begun: Json, callback_url: str) -> Json:
        """The `access_token`, with any `refresh_token` and `expires_at`."""

        def exchange(client: Any, address: str) -> Any:
            return client.fetch_token(
                address,
                authorization_response=callback_url,
                state=begun["state"],
                code_verifier=begun["verifier"],
            )

        return self._tokens(settings, exchange, redirect_uri=begun["redirect_uri"])

    def refresh(self, settings: Any, tokens: Json) -> Json:
        def renew(client: Any, address: str) -> Any:
            return client.refresh_token(address, tokens["refresh_token"], scope=None)

        return self._tokens(settings, renew, known_method=tokens.get("auth_method"))

    def _tokens(
        self,
        settings: Any,
        request: Callable[[Any, str], Any],
        redirect_uri: str | None = None,
        known_method: str | None = None,
    ) -> Json:
        """Services take the secret in a header or in the form, so a refusal tries the other."""
        has_secret = bool(_resolved(self.client_secret, settings))
        methods = _SECRET_METHODS if has_secret else ("none",)
        refusals: list[NoToken] = []
        for method in sorted(methods, key=lambda method: method != known_method):
            try:
                with self._client(settings, redirect_uri, method) as client:
                    tokens = request(client, _resolved(self.token_url, settings))
                return dict(tokens) | {"auth_method": method}
            except NoToken as refusal:
                refusals.append(refusal)
                if refusal.is_passing or (refusal.is_dead_grant and method == known_method):
                    break
        # The second way is a guess, so its answer proves nothing about the grant.
        first = refusals[0]
        raise (Forbidden if first.is_dead_grant else ToolError)(f"{self.name} said: {first}.")

    @contextmanager
    def _client(
        self, settings: Any, redirect_uri: str | None, method: str | None = None
    ) -> Iterator[Any]:
        from authlib.common.errors import AuthlibBaseError
        from authlib.integrations.httpx_client import OAuth2Client

        try:
            with OAuth2Client(
                _resolved(self.client_id, settings),
                _resolved(self.client_secret, settings) or None,
                token_endpoint_auth_method=method,
                scope=" ".join(self.scopes) or None,
                redirect_uri=redirect_uri,
                code_challenge_method="S256",
                timeout=_TIMEOUT_SECONDS,
            ) as client:
                for hook in ("access_token_response", "refresh_token_response"):
                    client.register_compliance_hook(hook, standardised)
                yield client
        except AuthlibBaseError as error:
            # Only its code: a description may quote a token.
            raise ToolError(f"{self.name} said: {str(error.error)[:60]}.") from None
        except (httpx2.HTTPError, ValueError):
            raise ToolError(f"{self.name} could not be reached, or gave no token.") from None


def _resolved(value: _FromSettings, settings: Any) -> str:
    found: Any = value(settings) if callable(value) else value
    return str(found.get_secret_value() if hasattr(found, "get_secret_value") else found)

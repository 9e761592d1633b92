"""A person's own account with a service: a token that they paste, or an OAuth 2 connection."""

import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import httpx2

from envoy_flask.tools.errors import DeclarationError, Forbidden, ToolError

Json = dict[str, Any]
_FromSettings = str | Callable[[Any], str]
_TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class Credential:
    """With `authorize_url` it is an OAuth 2 connection. A function gets the plugin's settings.

    A subclass may bring its own `begin`, `finish` and `refresh`. They raise `Forbidden` where the
    service says no, and `ToolError` where it cannot be reached.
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
            url, state = client.create_authorization_url(address, code_verifier=verifier)
        return {"url": url, "state": state, "verifier": verifier, "redirect_uri": redirect_uri}

    def finish(self, settings: Any, begun: Json, callback_url: str) -> Json:
        """The `access_token`, with any `refresh_token` and `expires_at`."""
        with self._client(settings, begun["redirect_uri"]) as client:
            return dict(
                client.fetch_token(
                    _resolved(self.token_url, settings),
                    authorization_response=callback_url,
                    state=begun["state"],
                    code_verifier=begun["verifier"],
                )
            )

    def refresh(self, settings: Any, tokens: Json) -> Json:
        with self._client(settings) as client:
            address = _resolved(self.token_url, settings)
            return dict(client.refresh_token(address, tokens["refresh_token"], scope=None))

    @contextmanager
    def _client(self, settings: Any, redirect_uri: str | None = None) -> Iterator[Any]:
        from authlib.common.errors import AuthlibBaseError
        from authlib.integrations.httpx_client import OAuth2Client

        try:
            with OAuth2Client(
                _resolved(self.client_id, settings),
                _resolved(self.client_secret, settings) or None,
                scope=" ".join(self.scopes) or None,
                redirect_uri=redirect_uri,
                code_challenge_method="S256",
                timeout=_TIMEOUT_SECONDS,
            ) as client:
                yield client
        except AuthlibBaseError as error:
            # Only its code: a description may quote a token.
            code = str(error.error)[:60]
            is_passing = code in ("temporarily_unavailable", "server_error", "slow_down")
            raise (ToolError if is_passing else Forbidden)(f"{self.name} said: {code}.") from None
        except (httpx2.HTTPError, ValueError):
            raise ToolError(f"{self.name} could not be reached, or gave no token.") from None


def _resolved(value: _FromSettings, settings: Any) -> str:
    found: Any = value(settings) if callable(value) else value
    return str(found.get_secret_value() if hasattr(found, "get_secret_value") else found)

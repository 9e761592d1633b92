"""Speaking OpenID Connect to the provider. Nothing is cached, so a new key works at once.

Authlib is slow to import, so this module is imported only where it is used.
"""

import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client.sync_openid import OpenIDMixin
from authlib.integrations.httpx_client import OAuth2Client
from joserfc.errors import JoseError

from envoy_flask.config import Settings, is_private_channel
from envoy_flask.standalone.sign_on import SignOnFailed, claim_at

_TIMEOUT_SECONDS = 10
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")
_WRONG_CLIENT = "Check ENVOY_OIDC_CLIENT_ID and ENVOY_OIDC_CLIENT_SECRET."
_ADVICE = {
    "access_denied": "The sign-in was cancelled, or you are not assigned to this app.",
    "invalid_client": _WRONG_CLIENT,
    "unauthorized_client": _WRONG_CLIENT,
    "invalid_grant": "Its code has expired or was used already. Try again.",
    "invalid_scope": "Check ENVOY_OIDC_SCOPES.",
}
_TOKEN_FAULTS = {
    "iss": "it is from another issuer",
    "aud": "its audience is another client",
    "azp": "it was given to another client",
    "nonce": "its nonce is not that of this sign-in",
    "sub": "it names no subject",
    "expired_token": "it has expired. Check the server's clock",
    "iat": "its time of issue is wrong. Check the server's clock",
    "bad_signature": "its signature is wrong",
    "invalid_key_id": "its signature is by a key that the provider does not publish",
    "unsupported_algorithm": "its signature is of a kind that the provider does not list",
}


class Refused(SignOnFailed):
    """The provider's own no. Only its code is kept: a description may quote a secret."""

    def __init__(self, code: object) -> None:
        self.code = str(code) if re.fullmatch(r"[a-z_]{1,40}", str(code)) else "an unknown error"
        advice = _ADVICE.get(self.code, "Its own log may say more.")
        super().__init__(f"The identity provider answered with {self.code}. {advice}")


class Provider(OpenIDMixin):
    """Every method raises `SignOnFailed`, with a message that is safe to show."""

    def __init__(self, settings: Settings, redirect_uri: str) -> None:
        self._settings, self._redirect_uri = settings, redirect_uri
        self.client_id = settings.oidc_client_id
        self.server_metadata = _discover(settings.oidc_issuer or "")

    def load_server_metadata(self) -> dict[str, Any]:
        return self.server_metadata

    def fetch_jwk_set(self, force: bool = False) -> Any:
        found = _fetch(self.server_metadata["jwks_uri"], "signing keys")
        if not found.get("keys"):
            raise SignOnFailed("The identity provider publishes no signing keys.")
        return found

    def authorization_url(self, state: str, nonce: str, verifier: str) -> str:
        with self._client() as client:
            url, _ = client.create_authorization_url(
                self.server_metadata["authorization_endpoint"],
                state=state,
                nonce=nonce,
                code_verifier=verifier,
            )
        return str(url)

    def claims_for(self, answer: Mapping[str, str], nonce: str, verifier: str) -> dict[str, Any]:
        """`answer` is the query that the browser came back with. Its state has been checked."""
        if answer.get("iss", self._settings.oidc_issuer) != self._settings.oidc_issuer:
            raise SignOnFailed("The answer came from another issuer.")
        if "error" in answer:
            raise Refused(answer["error"])
        if not answer.get("code"):
            raise SignOnFailed("The identity provider sent no code.")
        token = self._redeem(answer["code"], verifier)
        claims = self._verified(token, nonce)
        path = self._settings.oidc_roles_claim
        if path and claim_at(claims, path) is None and "userinfo_endpoint" in self.server_metadata:
            return self._user_info(token["access_token"], claims["sub"]) | claims
        return claims

    def try_client(self) -> None:
        """A provider checks the client before the code, so a made-up code tests the secret."""
        try:
            self._redeem(secrets.token_urlsafe(), secrets.token_urlsafe(48))
        except Refused as refusal:
            if refusal.code != "invalid_grant":
                raise

    def _redeem(self, code: str, verifier: str) -> dict[str, Any]:
        with self._client() as client, _reaching("token endpoint"):
            try:
                token = client.fetch_token(
                    self.server_metadata["token_endpoint"],
                    grant_type="authorization_code",
                    code=code,
                    code_verifier=verifier,
                )
            except AuthlibBaseError as error:
                raise Refused(error.error) from None
        # Authlib takes any JSON object without `error` for a token.
        if not all(isinstance(token.get(key), str) for key in ("id_token", "access_token")):
            raise SignOnFailed("The identity provider gave no ID token.")
        return dict(token)

    def _verified(self, token: dict[str, Any], nonce: str) -> dict[str, Any]:
        try:
            claims: dict[str, Any] = dict(self.parse_id_token(token, nonce) or {})
        except (AuthlibBaseError, JoseError) as error:
            words = [error.error, *re.findall(r"\w+", error.description or "")]
            known = (_TOKEN_FAULTS[word] for word in words if word in _TOKEN_FAULTS)
            fault = next(known, "it is malformed, or its signature cannot be checked")
        except (ValueError, TypeError, KeyError):
            fault = "it is malformed, or the provider's keys are"
        else:
            if isinstance(claims.get("sub"), str) and claims["sub"]:
                return claims
            fault = _TOKEN_FAULTS["sub"]
        raise SignOnFailed(f"The ID token was refused: {fault}.")

    def _user_info(self, access_token: str, subject: str) -> dict[str, Any]:
        bearer = {"Authorization": f"Bearer {access_token}"}
        found = _fetch(self.server_metadata["userinfo_endpoint"], "user info", bearer)
        if found.get("sub") != subject:
            raise SignOnFailed("The identity provider's user info is about another subject.")
        return found

    def _client(self) -> Any:
        secret = self._settings.oidc_client_secret
        offered = self.server_metadata.get("token_endpoint_auth_methods_supported") or ()
        by_post = "client_secret_post" in offered and "client_secret_basic" not in offered
        method = "client_secret_post" if by_post else "client_secret_basic"
        return OAuth2Client(
            self.client_id,
            secret,
            token_endpoint_auth_method=method if secret else "none",
            scope=" ".join(dict.fromkeys(["openid", *self._settings.oidc_scopes.split()])),
            redirect_uri=self._redirect_uri,
            code_challenge_method="S256",
            timeout=_TIMEOUT_SECONDS,
        )


def _discover(issuer: str) -> dict[str, Any]:
    address = f"{issuer.rstrip('/')}/.well-known/openid-configuration"
    metadata = _fetch(address, "configuration at ENVOY_OIDC_ISSUER")
    if metadata.get("issuer") != issuer:
        raise SignOnFailed(
            f"The identity provider calls itself {str(metadata.get('issuer'))[:200]!r}. "
            "ENVOY_OIDC_ISSUER has to be exactly that."
        )
    for name in (*_ENDPOINTS, *metadata.keys() & {"userinfo_endpoint"}):
        if not is_private_channel(str(metadata.get(name))):
            raise SignOnFailed(f"The identity provider's {name} is missing, or is not HTTPS.")
    if "S256" not in (metadata.get("code_challenge_methods_supported") or ["S256"]):
        raise SignOnFailed("The identity provider does not offer PKCE with S256.")
    return metadata


def _fetch(url: str, what: str, headers: dict[str, str] | None = None) -> dict[str, Any]:
    with _reaching(what):
        response = httpx2.get(url, headers=headers, timeout=_TIMEOUT_SECONDS)
        return {**response.raise_for_status().json()}


@contextmanager
def _reaching(what: str) -> Iterator[None]:
    try:
        yield
    except httpx2.HTTPStatusError as error:
        fault = f"answered with status {error.response.status_code}"
    except httpx2.TimeoutException:
        fault = f"did not answer in {_TIMEOUT_SECONDS} seconds"
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
        fault = "has a certificate that is not trusted" if untrusted else "could not be reached"
    except (ValueError, TypeError, AttributeError):
        fault = "did not answer with a JSON object"
    else:
        return
    raise SignOnFailed(f"The identity provider's {what} {fault}.")

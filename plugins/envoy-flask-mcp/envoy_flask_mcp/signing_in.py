"""Signing each person in with a server, by the steps of the SDK's OAuth client."""

import hashlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import anyio
from mcp.client import oauth

from envoy_flask import Credential, Forbidden, ToolError
from envoy_flask_mcp import names
from envoy_flask_mcp.config import Server, SignIn

Json = dict[str, Any]
_STEPS = oauth.OAuthSteps()


def key_of(server: Server) -> str:
    """It changes with the address, so that a token never goes to another."""
    digest = hashlib.sha256(server.entry.url.encode()).hexdigest()[:8]
    return f"{names.toolset_key(server.name)}-{digest}"


@dataclass(frozen=True)
class ServerAccount(Credential):
    url: str = field(kw_only=True, repr=False)
    sign_in: SignIn = field(kw_only=True, repr=False)

    @property
    def signs_in(self) -> bool:
        return True

    def begin(self, settings: Any, redirect_uri: str) -> Json:
        if not self.sign_in.client_id:
            # An address for each issuer, so that one's code cannot be sent to another.
            redirect_uri += "/{issuer_hash}"

        async def start() -> Json:
            discovery = await _STEPS.discover(self._context(redirect_uri))
            own, client = self.sign_in, None
            if own.client_id:
                client = oauth.RegisteredClient(
                    issuer=str(discovery.authorization_server.issuer),
                    client_id=own.client_id,
                    client_secret=own.client_secret or None,
                )
            ctx = self._context(redirect_uri, client)
            scopes = await _STEPS.select_scopes(ctx, discovery)
            client = await _STEPS.get_client(ctx, discovery, scopes)
            pending = await _STEPS.start_authorization(ctx, discovery, client, scopes)
            return {"url": pending.url, "state": pending.state, "sdk": pending.model_dump_json()}

        return self._run(start)

    def finish(self, settings: Any, begun: Json, callback_url: str) -> Json:
        async def exchange() -> Json:
            pending = oauth.PendingAuthorization.model_validate_json(begun["sdk"])
            ctx = self._context(pending.redirect_uri)
            return _stored(await _STEPS.finish_authorization(ctx, pending, callback_url))

        return self._run(exchange)

    def refresh(self, settings: Any, tokens: Json) -> Json:
        async def renew() -> Json:
            old = oauth.Tokens.model_validate_json(tokens["sdk"])
            return _stored(await _STEPS.refresh(self._context(), old))

        return self._run(renew)

    def _context(
        self, redirect_uri: str | None = None, client: oauth.RegisteredClient | None = None
    ) -> oauth.StepContext:
        settings = oauth.ServerSettings(
            client=client,
            scopes=self.sign_in.scopes,
            redirect_uri=redirect_uri,
            allow_fixed_redirect_uri="{" not in (redirect_uri or "{"),
            token_timeout=15,
        )
        return oauth.StepContext(server_url=self.url, settings=settings, client_name="Envoy")

    def _run(self, step: Callable[[], Awaitable[Json]]) -> Json:
        try:
            return anyio.run(step)
        except oauth.OAuthUnavailableError:
            raise ToolError(f"The sign-in of {self.name} could not be reached.") from None
        except oauth.PreRegistrationRequiredError:
            raise ToolError(f"{self.name} needs a client_id in the MCP configuration.") from None
        except (oauth.OAuthError, ValueError) as error:
            raise Forbidden(f"{self.name} refused the sign-in ({type(error).__name__}).") from None


def account_for(server: Server) -> ServerAccount | None:
    if (sign_in := server.entry.envoy.oauth) is None:
        return None
    return ServerAccount(key_of(server), label=server.name, url=server.entry.url, sign_in=sign_in)


def _stored(tokens: oauth.Tokens) -> Json:
    own = tokens.model_dump(include={"access_token", "refresh_token", "expires_at"})
    return own | {"sdk": tokens.model_dump_json()}

"""Signing each person in with a server, by the steps of the SDK's OAuth client."""

import hashlib
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import anyio
import httpx2
from mcp.client import oauth

from envoy_flask import Credential, Forbidden, ToolError
from envoy_flask_mcp import names
from envoy_flask_mcp.config import Server, SignIn

Json = dict[str, Any]
_STEPS = oauth.OAuthSteps()
_MAX_FORM_BYTES = 100_000


def key_of(server: Server) -> str:
    """It changes with the address, so that a token never goes to another."""
    digest = hashlib.sha256(server.entry.url.encode()).hexdigest()[:8]
    return f"{names.toolset_key(server.name)}-{digest}"


@dataclass(frozen=True)
class ServerAccount(Credential):
    url: str = field(kw_only=True, repr=False)
    sign_in: SignIn = field(kw_only=True, repr=False)
    issuer_file: Path = field(kw_only=True, repr=False)
    """Names the issuer that first took the secret, as the server could later name another."""

    @property
    def signs_in(self) -> bool:
        return True

    def begin(self, settings: Any, redirect_uri: str) -> Json:
        if not self.sign_in.client_id:
            # An address for each issuer, so that one's code cannot be sent to another.
            redirect_uri += "/{issuer_hash}"

        async def start() -> Json:
            discovery = await _STEPS.discover(self._context(redirect_uri))
            issuer = str(discovery.authorization_server.issuer)
            if self._binds_secret and self._bound_issuer() not in ("", issuer):
                raise ToolError(
                    f"{self.name} now names another authorization server than its client_secret "
                    "is for. If that is right, set `issuer` in the MCP configuration."
                )
            ctx = self._context(redirect_uri, issuer)
            scopes = await _STEPS.select_scopes(ctx, discovery)
            client = await _STEPS.get_client(ctx, discovery, scopes)
            pending = await _STEPS.start_authorization(ctx, discovery, client, scopes)
            return {"url": pending.url, "state": pending.state, "sdk": pending.model_dump_json()}

        return self._run(start)

    def finish(self, settings: Any, begun: Json, callback_url: str) -> Json:
        async def exchange() -> Json:
            pending = oauth.PendingAuthorization.model_validate_json(begun["sdk"])
            ctx = self._context(pending.redirect_uri, pending.client.issuer)
            tokens = await _STEPS.finish_authorization(ctx, pending, callback_url)
            if self._binds_secret and not self._bound_issuer():
                self.issuer_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self.issuer_file.write_text(pending.client.issuer, "utf-8")
            return _stored(tokens)

        return self._run(exchange)

    def refresh(self, settings: Any, tokens: Json) -> Json:
        async def renew() -> Json:
            old = oauth.Tokens.model_validate_json(tokens["sdk"])
            ctx = self._context(issuer=str(old.authorization_server.issuer))
            return _stored(await _STEPS.refresh(ctx, old))

        return self._run(renew)

    @property
    def _binds_secret(self) -> bool:
        return bool(self.sign_in.client_secret and not self.sign_in.issuer)

    def _bound_issuer(self) -> str:
        return self.issuer_file.read_text("utf-8") if self.issuer_file.exists() else ""

    def _context(self, redirect_uri: str | None = None, issuer: str = "") -> oauth.StepContext:
        """The SDK stores no configured secret, so each step is given it, for one issuer alone."""
        own, client = self.sign_in, None
        if own.client_id and (issuer := own.issuer or issuer):
            client = oauth.RegisteredClient(
                issuer=issuer, client_id=own.client_id, client_secret=own.client_secret or None
            )
        settings = oauth.ServerSettings(
            client=client,
            issuer=own.issuer or None,
            scopes=self.sign_in.scopes,
            redirect_uri=redirect_uri,
            allow_fixed_redirect_uri="{" not in (redirect_uri or "{"),
            token_timeout=15,
        )
        return oauth.StepContext(
            server_url=self.url,
            settings=settings,
            client_name="Envoy",
            http_client_factory=lambda: httpx2.AsyncClient(
                event_hooks={"response": [_form_as_json]}
            ),
        )

    def _run(self, step: Callable[[], Awaitable[Json]]) -> Json:
        try:
            return anyio.run(step)
        except oauth.OAuthUnavailableError:
            raise ToolError(f"The sign-in of {self.name} could not be reached.") from None
        except oauth.PreRegistrationRequiredError:
            raise ToolError(f"{self.name} needs a client_id in the MCP configuration.") from None
        except (oauth.OAuthError, ValueError) as error:
            # Only its code: a description may quote a token.
            code = getattr(error, "error_code", None) or getattr(error, "reason", "invalid_answer")
            failure = Forbidden if code == "invalid_grant" else ToolError
            raise failure(f"The sign-in with {self.name} failed ({code:.60}).") from None


def account_for(server: Server, folder: Path) -> ServerAccount | None:
    if (sign_in := server.entry.envoy.oauth) is None:
        return None
    client = hashlib.sha256(sign_in.client_id.encode()).hexdigest()[:8]
    return ServerAccount(
        key_of(server),
        label=server.name,
        url=server.entry.url,
        sign_in=sign_in,
        issuer_file=folder / f"{key_of(server)}-{client}.issuer",
    )


async def _form_as_json(response: httpx2.Response) -> None:
    """Some token endpoints answer with a form, and the SDK reads only JSON."""
    is_form = "x-www-form-urlencoded" in response.headers.get("Content-Type", "")
    if is_form and isinstance(stream := response.stream, httpx2.AsyncByteStream):
        form = bytearray()
        async for chunk in stream:
            form += chunk
            if len(form) > _MAX_FORM_BYTES:
                raise httpx2.DecodingError("The answer is too long.")
        await stream.aclose()
        fields = dict(parse_qsl(form.decode().strip()))
        response.stream = httpx2.ByteStream(json.dumps(fields).encode())


def _stored(tokens: oauth.Tokens) -> Json:
    own = tokens.model_dump(include={"access_token", "refresh_token", "expires_at"})
    return own | {"sdk": tokens.model_dump_json()}

"""An OpenID provider on loopback, with the PKCE check that `oidc-provider-mock` lacks."""

import json
import threading
from contextlib import contextmanager
from operator import attrgetter

import httpx2
import oidc_provider_mock
from authlib.integrations.flask_oauth2.requests import FlaskOAuth2Request
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from flask import request
from joserfc.jwk import RSAKey
from oidc_provider_mock._app import OpenIDCode
from werkzeug.serving import make_server

SECRET = "the-client-secret"
ROLES = {"it": ["admin"], "helpdesk": "support", "staff": []}


class IdentityProvider:
    def __init__(self):
        self.app = oidc_provider_mock.app(require_nonce=True)
        self.app.before_request(self._check_pkce)
        self.app.after_request(self._spoil)
        self.server = make_server("127.0.0.1", 0, self.app, threaded=True)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.env = {
            "ENVOY_OIDC_ISSUER": self.url,
            "ENVOY_OIDC_CLIENT_ID": "envoy",
            "ENVOY_OIDC_CLIENT_SECRET": SECRET,
            "ENVOY_OIDC_ROLES_CLAIM": "realm_access.roles",
            "ENVOY_OIDC_ROLES": json.dumps(ROLES),
        }
        self.spoilers = {}
        """By path, a function that replaces its JSON answer."""
        self._challenges = set()

    def set_user(self, subject, *groups, **claims):
        claims["realm_access"] = {"roles": groups}
        self.app.test_client().put(f"/users/{subject}", json=claims)

    def answer(self, url, **form):
        """Where it sends a browser that fills in its form."""
        response = httpx2.post(url, data=form)
        assert response.is_redirect, response.text[-400:]
        return response.headers["Location"]

    def _check_pkce(self):
        if request.args.get("code_challenge_method") == "S256":
            self._challenges.add(request.args["code_challenge"])
        if request.path != "/oauth2/token":
            return None
        is_known = create_s256_code_challenge(request.form["code_verifier"]) in self._challenges
        return None if is_known else ({"error": "invalid_grant"}, 400)

    def _spoil(self, response):
        if spoiler := self.spoilers.get(request.path):
            response.data = json.dumps(spoiler(response.json))
        return response


@contextmanager
def running_provider(monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    # The mock still reads these from the request, and Authlib has moved them to its payload.
    for name in ("redirect_uri", "data", "client_id"):
        moved = property(attrgetter(f"payload.{name}"))
        monkeypatch.setattr(FlaskOAuth2Request, name, moved, raising=False)
    # Authlib has also split `get_jwt_config` into three.
    for name, part in {
        "resolve_client_private_key": lambda config: RSAKey.import_key(config["key"]),
        "get_client_algorithm": lambda config: config["alg"],
        "get_client_claims": lambda config: {"iss": config["iss"]},
    }.items():
        monkeypatch.setattr(
            OpenIDCode, name, lambda self, _client, part=part: part(self.get_jwt_config(None))
        )
    provider = IdentityProvider()
    thread = threading.Thread(target=provider.server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield provider
    finally:
        provider.server.shutdown()
        thread.join()
        provider.server.server_close()

"""An OAuth 2 server on loopback. It checks PKCE, and a refresh token is good once."""

import base64
import hashlib
import re
import secrets
from html import unescape
from urllib.parse import urlencode, urlsplit

from flask import Flask, redirect, request

# Answers to a refresh that say nothing of the grant.
PASSING_FAULTS = [
    ({"message": "Slow down"}, 429),
    ({"error": "rate_limited"}, 429),
    ({"error": "invalid_grant"}, 503),
    ({"error": "invalid_client"}, 401),
    ({"error": {"code": 7}}, 400),
    ({"message": "Hello"}, 200),
    ({"access_token": None}, 200),
    ([], 200),
    ("<h1>Blocked</h1>", 403),
]


def form_encoded(tokens):
    return urlencode(tokens), {"Content-Type": "application/x-www-form-urlencoded"}


class OAuthServer:
    def __init__(self):
        self.app, self.lifetime, self.refreshes = Flask("oauth"), 3600, 0
        self.access_tokens, self._challenges, self._refresh_tokens = [], {}, set()
        self.secret, self.secret_in = None, "form"
        # The next answers of the token endpoint, and what is made of a sound one.
        self.faults, self.reshape, self.rotates = [], dict, True
        self.app.get("/authorize")(self._authorize)
        self.app.post("/token")(self._token)
        self.app.post("/register")(self._register)
        self.app.get("/.well-known/oauth-authorization-server")(self._metadata)

    def callback_for(self, url):
        """Where a person who follows this address and agrees is sent back to."""
        parts = urlsplit(url)
        return self.app.test_client().get(f"{parts.path}?{parts.query}").location

    def _metadata(self):
        root = request.host_url.rstrip("/")
        places = {"authorization": "authorize", "token": "token", "registration": "register"}
        endpoints = {f"{name}_endpoint": f"{root}/{path}" for name, path in places.items()}
        return endpoints | {
            "issuer": root,
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
        }

    def _register(self):
        return request.json | {"client_id": "registered"}, 201

    def _authorize(self):
        self._challenges[code := secrets.token_hex()] = request.args["code_challenge"]
        query = urlencode({"code": code, "state": request.args["state"]})
        return redirect(f"{request.args['redirect_uri']}?{query}")

    def _token(self):
        if self.faults:
            return self.faults.pop(0)
        header = request.authorization and request.authorization.password
        given = request.form.get("client_secret") if self.secret_in == "form" else header
        if given != self.secret:
            return {"error": "invalid_client"}, 401
        if old := request.form.get("refresh_token"):
            self.refreshes += 1
            is_valid = old in self._refresh_tokens
            if self.rotates:
                self._refresh_tokens.discard(old)
        else:
            proof = hashlib.sha256(request.form["code_verifier"].encode()).digest()
            is_valid = self._challenges.pop(request.form["code"], None) == base64.urlsafe_b64encode(
                proof
            ).decode().rstrip("=")
        if not is_valid:
            return {"error": "invalid_grant"}, 400
        self.access_tokens.append(secrets.token_hex())
        self._refresh_tokens.add(new := secrets.token_hex())
        tokens = {"access_token": self.access_tokens[-1], "token_type": "Bearer"}
        return self.reshape(tokens | {"refresh_token": new, "expires_in": self.lifetime})


def sign_in(oauth, page, key):
    """Connect as the person whose `page` client this is. Gives the callback's path."""
    html = page.post(f"/connections/{key}").text
    callback = oauth.callback_for(unescape(re.search(r'href="(http[^"]+)"', html)[1]))
    page.get(path := callback[callback.index("/connections") :])
    return path

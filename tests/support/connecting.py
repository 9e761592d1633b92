"""An agent's client that connects by URL, one HTTP request at a time."""

from urllib.parse import parse_qsl, urlencode, urlsplit

from authlib.oauth2.rfc7636 import create_s256_code_challenge

from tests.support.host import ApiClient

VERIFIER = "v" * 50
CALLBACK = "https://agent.example/callback"


def query_of(response):
    assert response.status_code in (302, 303), response.text
    return dict(parse_qsl(urlsplit(response.location).query))


class Connector:
    def __init__(self, site, redirect_uri=CALLBACK, client_id=None, name="Editor"):
        self.site, self.http, self.redirect_uri = site, ApiClient(site, {}), redirect_uri
        base = site.rt.settings.public_url or f"http://localhost{site.rt.url_prefix}"
        self.resource = f"{base}/mcp/test"
        self.id = client_id or self.register(client_name=name).json["client_id"]

    def register(self, **metadata):
        body = {"redirect_uris": [self.redirect_uri]} | metadata
        return self.http.post("/mcp-oauth/register", json=body)

    def consent_path(self, **changes):
        query = {
            "response_type": "code",
            "client_id": self.id,
            "redirect_uri": self.redirect_uri,
            "state": "a b&c",
            "resource": self.resource,
            "code_challenge": create_s256_code_challenge(VERIFIER),
            "code_challenge_method": "S256",
        } | changes
        return "/mcp-oauth/authorize?" + urlencode({k: v for k, v in query.items() if v})

    def decide(self, decision="allow", user="agent", **changes):
        person = self.site.signed_in(user)
        return person.post(self.consent_path(**changes), data={"decision": decision})

    def code(self, **changes):
        return query_of(self.decide(**changes))["code"]

    def trade(self, code, **changes):
        form = {"code": code, "code_verifier": VERIFIER, "redirect_uri": self.redirect_uri}
        return self._ask("authorization_code", form | changes)

    def refresh(self, tokens, **changes):
        return self._ask("refresh_token", {"refresh_token": tokens["refresh_token"]} | changes)

    def connect(self, **changes):
        response = self.trade(self.code(**changes))
        assert response.status_code == 200, response.text
        return response.json

    def using(self, tokens):
        return ApiClient(self.site, {"Authorization": f"Bearer {tokens['access_token']}"})

    def rpc(self, tokens, method="ping", path="/mcp/test", **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return self.using(tokens).post(path, json=body)

    def _ask(self, grant_type, form):
        usual = {"grant_type": grant_type, "client_id": self.id, "resource": self.resource}
        return self.http.post("/mcp-oauth/token", data=usual | form)

"""An agent that connects by a toolset's address alone."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import func, select, update

from envoy_flask import tool
from envoy_flask.blueprints.oauth import client_documents, registration
from envoy_flask.calls import lapses
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.oauth import AuthorizationCode, RegisteredClient
from envoy_flask.db.tables.token import Token
from tests.support.agents import agent_of
from tests.support.connecting import CALLBACK, Connector, query_of

DOCUMENT = "https://agent.example/client.json"


@tool
def refund(order_id: int) -> str:
    """Pay an order back."""
    return "Paid."


@pytest.fixture
def site(make_site):
    return make_site(refund, config={"ENVOY_AGENT_WAIT_SECONDS": 0.01})


@pytest.fixture
def client(site):
    return Connector(site)


@pytest.fixture
def fetched(monkeypatch):
    asked = []

    def fetch(client_id):
        asked.append(client_id)
        return {"client_id": client_id, "client_name": "Hosted", "redirect_uris": [CALLBACK]}

    monkeypatch.setattr(client_documents, "fetch_client_document", fetch)
    return asked


def expire(site, column):
    with site.rt.store.write() as session:
        session.execute(update(column.class_).values({column: utc_now() - timedelta(seconds=1)}))


def count(site, table):
    with site.rt.store.read() as session:
        return session.scalar(select(func.count()).select_from(table))


@pytest.mark.parametrize("prefix", ["", "/assistant"])
def test_401_leads_to_the_metadata_at_the_addresses_that_the_standards_name(make_site, prefix):
    http = make_site(url_prefix=prefix).app.test_client()
    refused = http.post(f"{prefix}/mcp/test", json={})
    assert refused.status_code == 401
    url = re.fullmatch('Bearer resource_metadata="(.+)"', refused.headers["WWW-Authenticate"])[1]
    resource = http.get(url).json
    assert resource["resource"] == f"http://localhost{prefix}/mcp/test"
    assert http.get(f"/.well-known/oauth-protected-resource{prefix}/mcp/test").json == resource
    server = http.get(f"/.well-known/oauth-authorization-server{prefix}/mcp-oauth").json
    assert [server["issuer"]] == resource["authorization_servers"]
    assert server["code_challenge_methods_supported"] == ["S256"]
    fallback = http.get(f"{server['issuer']}/.well-known/openid-configuration").json
    assert fallback.items() >= server.items()
    assert http.get("/.well-known/oauth-authorization-server").status_code == 404


def test_consent_gives_an_ordinary_untrusted_agent(site):
    client, person = Connector(site, name="<b>Editor\u202e"), site.signed_in()
    page = person.get(client.consent_path(scope="anything"))
    for shown in ("&lt;b&gt;Editor<", "<strong>agent.example", "refund", "Pay an order back."):
        assert shown in page.text
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    answer = query_of(client.decide())
    assert (answer["state"], answer["iss"]) == ("a b&c", "http://localhost/assistant/mcp-oauth")
    tokens = client.trade(answer["code"]).json

    made = client.rpc(tokens, "tools/call", name="refund", arguments={"order_id": 1})
    call = made.json["result"]["_meta"]["envoy/call"]
    assert call["status"] == "pending"
    assert client.using(tokens).decide(call["id"]).status_code == 401

    # The call outlasts the access token that made it, and is still the agent's own.
    expire(site, Token.secret_expires_at)
    lapses.run(site.rt.calls)
    assert 'error="invalid_token"' in client.rpc(tokens).headers["WWW-Authenticate"]
    tokens = client.refresh(tokens, scope="anything").json
    asked = {"name": "envoy_get_outcome", "arguments": {"call_id": call["id"]}}
    assert client.rpc(tokens, "tools/call", **asked).json["result"]["_meta"]["envoy/call"] == call

    listing = person.get("/tokens").text
    assert "connected through agent.example" in listing
    person.post(re.search(r"/tokens/\w+/revoke", listing)[0])
    assert client.rpc(tokens).status_code == 401
    assert client.refresh(tokens).json["error"] == "invalid_grant"


def test_only_a_person_in_a_browser_consents(site, client):
    path, allow = client.consent_path(), {"decision": "allow"}
    assert site.signed_in(None).post(path, data=allow).status_code == 401
    assert site.api().post(path, data=allow).status_code == 403
    forged = site.signed_in().post(path, data=allow, headers={"X-CSRF-Token": "other"})
    assert forged.status_code == 403
    assert site.signed_in().get(f"{path}&decision=allow").status_code == 200
    assert query_of(client.decide("deny"))["error"] == "access_denied"
    assert count(site, AuthorizationCode) == 0


def test_bad_request_names_its_cause_and_redirects_nowhere(site, client):
    for change, cause in [
        ({"code_challenge_method": "plain"}, "code_challenge_method"),
        ({"code_challenge_method": None}, "code_challenge_method"),
        ({"code_challenge_method": None, "code_challenge": None}, "code_challenge"),
        ({"resource": None}, "resource"),
        ({"resource": "https://other.example/assistant/mcp/test"}, "resource"),
        ({"resource": f"{client.resource}s"}, "toolset"),
        ({"redirect_uri": f"{CALLBACK}/other"}, "edirect"),
        ({"redirect_uri": 'https://é.example/"'}, "edirect"),
        ({"redirect_uri": None}, "redirect_uri"),
        ({"client_id": "unknown"}, "client"),
        ({"response_type": "token"}, "response type"),
    ]:
        response = client.decide(**change)
        assert (response.status_code, cause in response.text) == (422, True), change
    assert count(site, AuthorizationCode) == 0


def test_code_is_for_one_trade_by_its_client(site, client):
    code = client.code()
    for wrong in [
        {"code_verifier": "w" * 50},
        {"code_verifier": ""},
        {"client_id": Connector(site).id},
        {"redirect_uri": f"{CALLBACK}2"},
        {"resource": f"{client.resource}2"},
    ]:
        assert client.trade(code, **wrong).status_code == 400, wrong
    tokens = client.trade(code).json
    assert client.trade(code, code_verifier="w" * 50).status_code == 400
    assert client.rpc(tokens).status_code == 200
    assert client.trade(code).json["error"] == "invalid_grant"
    assert client.rpc(tokens).status_code == 401

    late = client.code()
    expire(site, AuthorizationCode.expires_at)
    assert client.trade(late).json["error"] == "invalid_grant"


def test_of_requests_at_once_only_one_gets_tokens(client):
    for ask, given in [(client.trade, client.code()), (client.refresh, client.connect())]:
        with ThreadPoolExecutor(4) as pool:
            statuses = sorted(each.status_code for each in pool.map(ask, [given] * 4))
        assert statuses == [200, 400, 400, 400]


def test_token_works_at_its_address_alone(client):
    tokens = client.connect(resource=f"{client.resource}/")
    assert client.rpc(tokens, path="/mcp/test/").status_code == 200
    assert client.rpc(tokens, path="/mcp/other").status_code == 401
    agent = client.using(tokens)
    assert agent.post("/api/calls", json={"toolset": "test", "tool": "refund"}).status_code == 401
    assert agent.post("/mcp/test", json={}, headers={"Host": "other.example"}).status_code == 401
    assert client.rpc({"access_token": tokens["refresh_token"]}).status_code == 401


def test_old_refresh_token_ends_the_connection(site, client):
    first = client.connect()
    assert client.refresh(first, client_id=Connector(site).id).status_code == 400
    third = client.refresh(client.refresh(first).json).json
    assert [client.rpc(each).status_code for each in (first, third)] == [401, 200]
    assert client.refresh(first).json["error"] == "invalid_grant"
    assert (client.rpc(third).status_code, client.refresh(third).status_code) == (401, 400)


def test_no_refresh_for_someone_who_left_or_after_a_long_silence(site, client):
    theirs, mine = client.connect(user="colleague"), client.connect()
    site.users["colleague"].org = "south"
    assert client.refresh(theirs).json["error"] == "invalid_grant"
    expire(site, Token.expires_at)
    assert client.refresh(mine).json["error"] == "invalid_grant"


def test_only_a_loopback_redirect_may_change_its_port(site):
    for registered, asked, status in [
        ("http://127.0.0.1/cb", "http://127.0.0.1:50123/cb", 303),
        ("http://localhost:1/cb", "http://localhost:2/cb", 303),
        ("http://[::1]:1/cb", "http://[::1]:2/cb", 303),
        ("cursor://anysphere.cursor-mcp/cb", "cursor://anysphere.cursor-mcp/cb", 303),
        ("http://localhost:1/cb", "http://localhost:2/other", 422),
        ("http://localhost:1/cb", "http://localhost:1@agent.example/cb", 422),
        (CALLBACK, "https://agent.example:8443/callback", 422),
    ]:
        response = Connector(site, registered).decide(redirect_uri=asked)
        assert response.status_code == status, asked
        assert status == 422 or response.location.startswith(f"{asked}?code=")


def test_registration_refuses_what_it_cannot_use(client):
    for uris in [
        [],
        "text",
        [1],
        ["http://agent.example/cb"],
        ["javascript://x/%0aalert(1)"],
        ["https://good.example\\@agent.example/"],
        [f"{CALLBACK}#part"],
        [CALLBACK + "x" * 500],
        [CALLBACK] * 11,
    ]:
        assert client.register(redirect_uris=uris).status_code == 400, uris
    assert client.http.post("/mcp-oauth/register", data="[").status_code == 400
    assert client.register(client_name="x" * 20_000_000).status_code == 413
    public = client.register(token_endpoint_auth_method="client_secret_post").json
    assert (public["token_endpoint_auth_method"], "client_secret" in public) == ("none", False)


def test_strangers_fill_a_bounded_space_and_push_out_no_client_in_use(site, client, monkeypatch):
    monkeypatch.setattr(registration, "REGISTRATIONS_AN_HOUR", 2)
    monkeypatch.setattr(registration, "MOST_UNCLAIMED_CLIENTS", 3)
    tokens = client.connect()
    assert [client.register().status_code for _ in range(3)] == [201, 201, 429]
    for number in range(5):
        source = {"REMOTE_ADDR": f"192.0.2.{number}"}
        body = {"redirect_uris": [CALLBACK]}
        made = client.http.post("/mcp-oauth/register", json=body, environ_base=source)
        assert made.status_code == 201
    assert count(site, RegisteredClient) == 4
    assert client.refresh(tokens).status_code == 200


def test_document_is_fetched_only_for_someone_who_is_signed_in(site, fetched):
    client = Connector(site, client_id=DOCUMENT)
    site.signed_in(None).get(client.consent_path())
    assert client.trade("made-up").json["error"] == "invalid_grant"
    assert fetched == []
    assert "described by <strong>agent.example" in site.signed_in().get(client.consent_path()).text
    assert client.rpc(client.refresh(client.connect()).json).status_code == 200


def test_admin_limits_clients_or_turns_it_off_for_their_own_owner(site, client, fetched):
    admin, pasted = site.api("admin"), agent_of(site)
    local, hosted = Connector(site, "http://127.0.0.1/cb"), Connector(site, client_id=DOCUMENT)
    held = {each: each.connect() for each in (client, local, hosted)}
    souths, code = client.connect(user="outsider"), client.code()

    assert admin.put("/api/settings", json={"agent_clients": ["*.x"]}).status_code == 422
    admin.put("/api/settings", json={"agent_clients": ["LocalHost", DOCUMENT]})
    assert [each.rpc(tokens).status_code for each, tokens in held.items()] == [401, 200, 200]
    assert [each.decide().status_code for each in held] == [403, 303, 303]
    assert client.trade(code).status_code == 400
    assert f"localhost\n{DOCUMENT}</textarea>" in site.signed_in("admin").get("/settings").text

    admin.put("/api/settings", json={"agents_connect": False})
    assert {each.rpc(tokens).status_code for each, tokens in held.items()} == {401}
    assert "turned off" in site.signed_in().get(local.consent_path()).text
    assert client.rpc(souths).status_code == 200
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    assert pasted.post("/mcp/test", json=ping).status_code == 200


def test_public_address_must_be_https_though_the_proxy_speaks_http(make_site):
    site = make_site(config={"ENVOY_PUBLIC_URL": "https://shop.example/tools/assistant"})
    client = Connector(site)
    assert client.rpc(client.connect()).status_code == 200

    plain = make_site(config={"ENVOY_PUBLIC_URL": "http://shop.example"})
    assert "HTTPS" in Connector(plain, client_id="none").register().json["error_description"]


def test_toolset_page_offers_the_address_only_where_it_would_work(site, make_site):
    def is_offered(site):
        page = site.signed_in("admin").get("/toolsets/test").text
        assert "in place of <code>TOKEN" in page
        return "sign in and allow it" in page

    assert is_offered(site)
    assert not is_offered(make_site(config={"ENVOY_PUBLIC_URL": "http://shop.example"}))
    site.api("admin").put("/api/settings", json={"agents_connect": False})
    assert not is_offered(site)


@pytest.mark.parametrize("odd", ["a\x00b", 'é"\\', "https://["])
def test_odd_text_in_any_field_is_refused_or_ignored(client, odd):
    code, tokens = client.code(), client.connect()
    for field in ("client_id", "redirect_uri", "resource", "code_challenge", "response_type"):
        assert client.decide(**{field: odd}).status_code in (400, 422), field
    for field in ("client_id", "redirect_uri", "resource", "code_verifier", "grant_type"):
        assert client.trade(code, **{field: odd}).status_code in (400, 401), field
    assert client.trade(odd).status_code == 400
    assert client.refresh(tokens, refresh_token=odd).status_code == 400
    for field in ("client_name", "client_uri", "scope", "jwks", "grant_types", "contacts"):
        for value in (odd, [odd], {"keys": odd}, 1):
            assert client.register(**{field: value}).status_code in (201, 400), (field, value)
    assert client.register(redirect_uris=[odd]).status_code == 400

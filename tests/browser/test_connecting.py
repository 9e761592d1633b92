"""From a client's link, through signing in and consent, back to the client."""

from urllib.parse import parse_qsl, urlencode, urlsplit

from authlib.oauth2.rfc7636 import create_s256_code_challenge
from playwright.sync_api import expect

from tests.support.browser import PHONE, assert_accessible, sign_in
from tests.support.connecting import VERIFIER
from tests.support.servers import PASSWORD


def test_person_signs_in_allows_and_arrives_at_the_client(make_server, receiver, new_page):
    server = make_server(env={"ENVOY_PLUGINS": "basics,shop"})
    server.add_user("dana", "support", "admin")
    program, callback = server.client(), f"{receiver.url}/callback"
    described = {"client_name": f"Desk helper {'W' * 40}", "redirect_uris": [callback]}
    client_id = program.post("/mcp-oauth/register", json=described).json["client_id"]
    both = {"client_id": client_id, "redirect_uri": callback, "resource": f"{server.url}/mcp/shop"}
    challenge = create_s256_code_challenge(VERIFIER)
    ask = {"response_type": "code", "code_challenge": challenge, "code_challenge_method": "S256"}

    page = new_page()
    page.goto(f"{server.url}/mcp-oauth/authorize?{urlencode(both | ask)}")
    page.get_by_label("Name").fill("dana")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("list", name="Tools")).to_contain_text("shop_refund")
    page.set_viewport_size(PHONE)
    assert_accessible(page)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    with page.expect_request(f"{callback}?*") as arrival:
        page.get_by_role("button", name="Allow").click()

    code = dict(parse_qsl(urlsplit(arrival.value.url).query))["code"]
    trade = {"grant_type": "authorization_code", "code": code, "code_verifier": VERIFIER}
    assert program.post("/mcp-oauth/token", data=both | trade).status_code == 200

    admin = sign_in(new_page(), server, "dana", "/tokens")
    expect(admin.get_by_text("connected through localhost")).to_be_visible()
    admin.goto(f"{server.url}/settings")
    admin.get_by_label("Only these clients").fill("claude.ai\ncursor://")
    admin.get_by_role("button", name="Save settings").click()
    expect(admin.get_by_text("Settings saved.")).to_be_visible()
    expect(admin.get_by_label("Only these clients")).to_have_value("claude.ai\ncursor://")
    admin.goto(f"{server.url}/tokens")
    expect(admin.get_by_text("connected through localhost")).to_have_count(0)

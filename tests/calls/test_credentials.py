"""Each person's own account."""

from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect
from sqlalchemy import select

from envoy_flask import Credential, ToolContext, tool
from envoy_flask.db.tables.credential import StoredCredential
from envoy_flask.operations import keys
from tests.support.browser import assert_accessible
from tests.support.chat_page import badges
from tests.support.desk import ledger_of
from tests.support.oauth_server import sign_in
from tests.support.shop import outcome


def using(credential, seen, **declared):
    @tool(credential=credential, **declared)
    def whoami(ctx: ToolContext) -> dict:
        """Say who."""
        seen.append(ctx.credential)
        return {"echo": f"Bearer {ctx.credential}"}

    return whoami


def test_call_waits_to_connect_then_asks_and_the_token_goes_nowhere(
    make_site, waiting, provider, visit, caplog
):
    site = make_site(using(Credential("desk", label="Helpdesk"), seen := [], consent="always"))
    chat_id, call = waiting(site, ("whoami", {}))
    assert site.api().decide(call["id"]).status_code == 409
    page = visit(site, f"/chats/{chat_id}")
    page.get_by_role("link", name="Connect").last.click()
    page.locator("[name=value]").fill("token-of-agent")
    assert_accessible(page)
    page.get_by_role("button", name="Connect").click()
    page.get_by_role("button", name="Approve").click()
    expect(badges(page)).to_have_text("ok")
    everything = [
        site.api().wait(chat_id, "idle"),
        provider.requests,
        page.content(),
        ledger_of(site, chat_id),
        caplog.text,
    ]
    with site.rt.store.read() as db:
        everything += db.scalars(select(StoredCredential.sealed_tokens))
    assert (seen, "token-of-agent" in str(everything)) == (["token-of-agent"], False)


def test_where_nobody_can_connect_the_call_fails_with_the_link(make_site):
    site = make_site(using(Credential("desk"), seen := []))
    assert (
        site.api().put("/api/credentials/desk", json={"value": "token-of-agent"}).status_code == 200
    )
    assert "/connections" in outcome(site.api("colleague"), ("whoami", {}))["result"]["error"]
    rotated = make_site(
        using(Credential("desk"), seen),
        config={"SECRET_KEY": "new", "ENVOY_OLD_SECRET_KEYS": "key-for-tests"},
    )
    site.rt.drain()
    assert keys.reseal(rotated.rt) == 1
    assert outcome(rotated.api(), ("whoami", {}))["status"] == "ok"
    assert (
        rotated.app.test_cli_runner()
        .invoke(args=["envoy", "forget", "agent"], input="y\n")
        .exit_code
        == 0
    )
    assert outcome(rotated.api(), ("whoami", {}))["result"]["type"] == "not_connected"


def test_oauth_connects_once_and_racing_calls_refresh_once(make_site, oauth):
    crm = Credential(
        "crm",
        authorize_url=f"{oauth.url}/authorize",
        token_url=f"{oauth.url}/token",
        client_id="envoy",
    )
    sites = [make_site(using(crm, seen := []))]
    sites.append(make_site(using(crm, seen)))
    oauth.lifetime = -5
    callback = sign_in(oauth, sites[0].signed_in(), "crm")
    for user in ("agent", "colleague"):
        assert (
            "was not connected"
            in sites[0].signed_in(user).get(callback, follow_redirects=True).text
        )
    oauth.lifetime = 3600
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda site: outcome(site.api(), ("whoami", {})), sites * 4))
    assert (oauth.refreshes, seen) == (1, oauth.access_tokens[-1:] * 8)

"""The shop and its demo model, as a support agent uses them while finance decides."""

from playwright.sync_api import expect

from tests.support.browser import assert_accessible, sign_in
from tests.support.chat_page import badges, expect_state, say


def test_chat_carries_on_hears_of_the_refund_and_undoes_it_once(make_server, page):
    env = {"ENVOY_PLUGINS": "shop", "ENVOY_SHOP_DEMO_PAUSE": "0", "ENVOY_MODELS": "demo:shop"}
    server = make_server(env=env, workers=1)
    sign_in(page, server, server.add_user("agent", "admin"))
    say(page, "Refund $600 of order 1043")
    page.get_by_role("button", name="Approve:").click()
    page.get_by_role("button", name="Carry on meanwhile").click()
    expect(page.locator(".reply").last).to_contain_text("not run yet")
    expect_state(page, "idle")

    refund = page.locator(".call", has_text="shop_refund")
    call_id = refund.get_attribute("id").removeprefix("call-")
    finance = server.api(server.add_user("treasurer", "finance"))
    finance.decide(call_id, revision=finance.get(f"/api/calls/{call_id}").json["revision"])
    expect(badges(refund)).to_have_text("ok")
    say(page, "Hello")
    expect(page.locator(".reply").last).to_contain_text("shop_refund has ended: ok")
    expect_state(page, "idle")

    page.get_by_role("button", name="Undo:").dblclick()
    expect(page.locator("[data-preview]")).to_contain_text("$0.00")
    assert_accessible(page)
    page.get_by_role("button", name="Approve:").click()
    expect(page.get_by_role("main")).to_contain_text("It ran")
    page.get_by_role("link", name="an earlier call").click()
    expect(refund.locator("summary").first).to_contain_text("undone")
    expect(page.get_by_role("button", name="Undo:")).to_have_count(0)
    page.get_by_role("link", name="Approvals").click()
    expect(page.get_by_role("heading", name="Approvals", exact=True)).to_be_visible()
    expect(page.locator(".inbox > li")).to_have_count(0)
    page.goto(f"{server.url}/ledger/calls/{call_id}")
    expect(page.get_by_role("heading", name="Chat carried on by agent")).to_be_visible()
    expect(page.get_by_role("link", name="shop_recall_refund")).to_have_count(1)

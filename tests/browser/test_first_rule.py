"""An admin's first minutes with the shop: the README's first rule, the shop's own, and a pause."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import sign_in
from tests.support.chat_page import badges, expect_state, say

DEMO = {"ENVOY_PLUGINS": "shop", "ENVOY_MODELS": "demo:shop", "ENVOY_SHOP_DEMO_PAUSE": 0}


@pytest.fixture
def server(make_server, page):
    server = make_server(env=DEMO)
    sign_in(page, server, server.add_user("newcomer", "admin"))
    return server


def test_newcomer_writes_a_rule_tries_it_and_sees_it_stop_a_refund(server, page):
    say(page, "Refund $90 of order 1042")
    page.get_by_role("button", name="Approve: ").click()
    expect_state(page, "idle")
    chat = page.url

    page.goto(f"{server.url}/rules")
    expect(page.locator("[data-rule='shop_refund.finance']")).to_contain_text("500")
    page.get_by_role("link", name="New rule").click()
    page.get_by_label("shop_refund", exact=True).check()
    page.get_by_label("Add a condition").select_option("args.amount")
    page.get_by_label("Comparison").select_option(label="is over")
    page.get_by_label("Value", exact=True).fill("50")
    page.get_by_label("Deny the call").check()
    page.get_by_role("button", name="Try it on the past").click()
    expect(page.locator("#trial")).to_contain_text("denied 1")
    page.get_by_role("button", name="Create rule").click()
    expect(page.locator("[data-rule]")).to_have_count(2)

    page.goto(chat)
    say(page, "Refund $90 of order 1042")
    expect(badges(page).last).to_have_text("denied")


def test_plugins_rule_can_be_reset_but_not_deleted(server, page):
    page.goto(f"{server.url}/rules")
    rule = page.locator("[data-rule='shop_refund.finance']")
    expect(rule).to_contain_text("from a plugin")
    expect(rule.get_by_role("button")).to_have_count(0)
    rule.get_by_role("link", name="Edit").click()
    page.get_by_label("Value", exact=True).fill("700")
    page.get_by_role("button", name="Save").click()
    expect(rule).to_contain_text("700")

    page.on("dialog", lambda dialog: dialog.accept())
    rule.get_by_role("button", name="Reset").click()
    expect(rule).to_contain_text("500")


def test_open_chat_loses_its_approve_button_for_the_length_of_a_pause(server, page):
    say(page, "Refund $90 of order 1042")
    approve = page.get_by_role("button", name="Approve: ")
    edit = page.get_by_role("link", name="Edit: ").evaluate("link => link.href")

    other = page.context.new_page()
    other.goto(f"{server.url}/ledger")
    other.get_by_role("link", name="Pause", exact=True).click()
    other.get_by_role("button", name="Pause writes and sends").click()
    expect(page.get_by_role("button", name="Cannot approve in a pause")).to_be_disabled()
    expect(approve).to_have_count(0)
    other.goto(edit)
    expect(other.get_by_role("button", name="Cannot approve in a pause")).to_be_disabled()

    other.get_by_role("link", name="Manage the pause").click()
    other.locator("form[action$='/pause/end'] button").click()
    approve.click()
    expect_state(page, "idle")
    expect(badges(page).last).to_have_text("ok")

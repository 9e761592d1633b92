"""A second person's approval, and the editor, in a real browser."""

import csv
import json

import pytest
from flask import render_template_string
from playwright.sync_api import expect

from envoy_flask import Ask
from tests.support.approvals import AWKWARD, transfer_tool, waiting
from tests.support.browser import assert_accessible, sign_in
from tests.support.chat_page import TOOLS, badges, expect_state, say
from tests.support.host import calls_of
from tests.support.provider_server import Reply
from tests.support.shop import make_call, refund
from tests.support.waiting import until

# The inbox ignores a deciding key for 400 ms after its script has run, and while its rows move.
TAKES_KEYS = """() => {
  const { loadEventEnd } = performance.getEntriesByType("navigation")[0];
  const isReadable = loadEventEnd && performance.now() > loadEventEnd + 400;
  return isReadable && !document.querySelector(".is-shifting");
}"""


def tab_to(page, target):
    target.wait_for()
    page.wait_for_load_state()
    for _ in range(60):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {target}")


def test_refund_is_edited_and_approved_by_keyboard_in_anothers_inbox(server, new_page):
    asking = Reply(calls=[("shop_refund", {"order_id": 1042, "amount": 900})])
    server.provider.script(asking, Reply("Refunded."))
    approver = sign_in(
        new_page(), server, server.add_user("inbox-finance", "finance"), "/approvals"
    )
    expect(approver.get_by_text("Nothing to decide")).to_be_visible()
    requester = sign_in(new_page(), server, server.add_user("inbox-agent", "support"))
    requester.get_by_label("Toolset").select_option("shop")
    say(requester, "Refund $900 of order 1042, between ourselves")
    requester.get_by_role("button", name="Approve").click()
    expect(requester.locator("[data-awaited]")).to_contain_text("finance")

    expect(approver.locator(".inbox summary").first).to_contain_text("Refund $900 of order 1042")
    expect(approver.locator(".inbox summary").first).to_contain_text("inbox-agent")
    expect(approver.get_by_role("article")).to_contain_text("$1,550.00")
    expect(approver.locator("#sidebar-approvals")).to_have_attribute("data-count", "1")
    assert "between ourselves" not in approver.content()
    tab_to(approver, approver.get_by_role("link", name="Edit"))
    approver.locator(":focus").press("Enter")
    tab_to(approver, approver.get_by_label("amount", exact=True))
    approver.keyboard.type("600")
    approver.locator(":focus").press("Enter")

    expect(requester.locator(".call-summary")).to_have_text("Refund $600 of order 1042")
    requester.get_by_role("button", name="Approve").click()
    expect(requester.locator(".call .badge").first).to_have_text("ok")
    approver.reload()
    expect(approver.locator("#decided .badge")).to_have_text("ok")
    assert "left_to_refund" not in approver.content()
    expect(requester.locator(".call")).to_contain_text("Edited and approved by inbox-finance")
    expect_state(requester, "idle")
    chat_id = requester.url.rpartition("/")[2]
    (call,) = calls_of(server.api("inbox-agent").chat(chat_id))
    assert float(call["result"]["amount"]) == 600

    auditor = server.signed_in("admin")
    lines = auditor.get(f"/ledger.jsonl?chat={chat_id}").text.splitlines()
    story = [json.loads(line) for line in lines]
    assert [(e["event"], e["status"], e["arguments"]["amount"]) for e in story] == [
        ("requested", "pending", "900"),
        ("approved", "pending", "900"),
        ("asked_again", "pending", "900"),
        ("edited", "pending", "600"),
        ("approved", "pending", "600"),
        ("asked_again", "pending", "600"),
        ("approved", "queued", "600"),
        ("started", "running", "600"),
        ("settled", "ok", "600"),
    ]
    assert {entry["user"] for entry in story} == {"inbox-agent"}
    assert [(e["actor"], e["role"]) for e in story[3:5]] == [("inbox-finance", "finance")] * 2
    sheet = csv.DictReader(auditor.get(f"/ledger.csv?chat={chat_id}").text.splitlines())
    assert [row["event"] for row in sheet] == [entry["event"] for entry in story]
    assert "Traceback" not in server.log


def test_untouched_form_is_a_plain_approval_even_without_script(make_site, provider, visit):
    runs = []
    site = make_site(transfer_tool(runs))
    chat_id, _ = waiting(site, provider, ("transfer", AWKWARD))
    page = visit(site, f"/chats/{chat_id}", java_script_enabled=False)
    page.get_by_role("link", name="Edit").click()
    page.get_by_role("button", name="Approve with these values").click()
    assert calls_of(site.api().wait(chat_id, "idle"))[0]["revision"] == 1
    assert repr(runs) == repr([AWKWARD])


def test_requester_edits_over_the_chat_and_corrects_a_mistake(make_site, provider, visit):
    runs = []
    site = make_site(transfer_tool(runs))
    chat_id, _ = waiting(site, provider, ("transfer", AWKWARD))
    page = visit(site, f"/chats/{chat_id}")
    page.get_by_role("link", name="Edit").click()
    amount = page.get_by_role("dialog").get_by_label("amount")
    page.get_by_role("dialog").get_by_label("windows").fill("one\nthree")
    page.get_by_role("dialog").get_by_label("urgent").select_option("true")
    page.get_by_label("No value (null): empty").check()
    amount.fill("lots")
    amount.press("Enter")
    expect(amount).to_have_attribute("aria-invalid", "true")
    expect(amount).to_be_focused()
    assert_accessible(page)
    amount.fill("40.00")
    amount.press("Enter")

    expect(page.locator("dialog")).to_have_count(0)
    expect(badges(page)).to_have_text("ok")
    expect(page.locator(".call > summary")).to_be_focused()
    changes = {"amount": "40.00", "windows": "one\r\nthree", "urgent": True, "empty": None}
    assert repr(runs) == repr([AWKWARD | changes])


def test_inbox_keeps_a_half_typed_reason_while_calls_come_and_go(make_site, provider, visit):
    site = make_site(*TOOLS)
    withdrawn, first = waiting(site, provider, ("refund", {"amount": 700}))
    chat_id, second = waiting(site, provider, ("refund", {"amount": 800}))
    page = visit(site, "/approvals", user="treasurer")
    card = page.locator(f"#request-{second['id']}")
    page.locator(f"#open-{second['id']} > summary").click()
    card.get_by_text("Decline with a reason").click()
    card.get_by_role("textbox").fill("No rec")
    site.api().decide(first["id"], "decline")
    site.api().wait(withdrawn, "idle")
    waiting(site, provider, *[("refund", {"amount": 900})] * 2)

    expect(page.locator(".inbox > li")).to_have_count(3)
    page.keyboard.type("eipt\n")
    expect(page.get_by_text("You declined refund amount: 800")).to_be_visible()
    assert "No receipt" in calls_of(site.api().wait(chat_id, "idle"))[0]["result"]["error"]
    page.get_by_role("link", name="Select all 2").click()
    page.get_by_role("button", name="Approve 2 calls").click()
    expect(page.get_by_text("Nothing to decide")).to_be_visible()


def test_requester_edits_without_leaving_the_side_panel(make_site, provider, visit):
    site = make_site(*TOOLS)
    host_page = "<!doctype html><title>Shop</title>{{ envoy_panel(toolset='test') }}"
    site.app.add_url_rule("/shop", "shop", lambda: render_template_string(host_page))
    provider.script(Reply(calls=[("refund", {"amount": 90})]))
    page = visit(site, "/../shop")
    page.locator(".launcher").click()
    panel = page.frame_locator("iframe")
    say(panel, "Refund $90")
    panel.get_by_role("link", name="Edit").click()
    panel.get_by_role("textbox", name="amount").press("Escape")
    panel.get_by_role("link", name="Edit").click()
    panel.get_by_role("textbox", name="amount").fill("40")
    panel.get_by_role("textbox", name="amount").press("Enter")
    expect(panel.locator(".call > summary .call-status")).to_have_text("ok")
    expect(panel.locator(".call dl").last).to_have_text("refunded 40")


def test_inbox_is_worked_through_by_keyboard_and_keeps_its_filter(make_site, shop, visit):
    site = make_site(shop.refund(consent=lambda *_: Ask("Large", "finance")))
    for user, order in [("agent", 1), ("colleague", 2), ("agent", 3), ("agent", 4)]:
        make_call(site.api(user), refund(600, order))
    page = visit(site, "/approvals?user=agent", user="treasurer")
    assert_accessible(page)
    page.keyboard.press("j")
    for decided, key, status in [(1, "a", "ok"), (3, "d", "declined")]:
        expect(page.locator(":focus")).to_contain_text(f"order: {decided}")
        until(lambda: page.evaluate(TAKES_KEYS))
        page.locator(":focus").press(key)
        expect(page.locator("#decided")).to_contain_text(f"order: {decided}")
        expect(page.locator("#decided .badge")).to_have_text(status)
    expect(page.locator(".inbox > li")).to_have_count(1)
    assert shop.paid == [(1, 600)]


def test_card_previews_an_edit_and_gives_a_standing_approval(make_site, shop, provider, visit):
    site = make_site(shop.refund())
    chat_id, _ = waiting(site, provider, refund(40))
    provider.script(Reply(calls=[refund(30)]), Reply(calls=[refund(45)]))
    page = visit(site, f"/chats/{chat_id}")
    page.get_by_role("link", name="Edit").click()
    page.get_by_role("textbox", name="amount").fill("25")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("dialog .after")).to_have_text("975")
    page.get_by_role("link", name="Cancel").click()
    page.get_by_text("Also approve calls like this").click()
    assert_accessible(page)
    page.get_by_role("button", name="Approve this and later calls").click()
    expect(badges(page)).to_have_text(["ok", "ok", "pending"])
    expect(page.locator(".call > summary").nth(1)).to_contain_text("standing approval")


def test_call_reaches_the_inbox_once_its_requester_has_agreed(make_site, provider, visit):
    site = make_site(*TOOLS)
    site.api("admin").put("/api/rules/refund", json={"consent": "always"})
    chat_id, call = waiting(site, provider, ("refund", {"amount": 700}))
    approver = visit(site, "/approvals", user="treasurer")
    expect(approver.get_by_text("Nothing to decide")).to_be_visible()
    requester = visit(site, f"/chats/{chat_id}")
    expect(requester.get_by_text("Once you approve, it goes to finance")).to_be_visible()
    requester.locator(f"#approve-{call['id']}").click()
    expect(requester.locator("[data-awaited]")).to_contain_text("finance")

    # Withdraw now stands where Approve did, under the second click of a double click.
    requester.mouse.down(click_count=2)
    requester.mouse.up(click_count=2)
    approver.get_by_role("button", name="Approve:").click()
    expect(badges(requester)).to_have_text("ok")


def test_requester_carries_on_and_is_told_how_it_ended(make_site, provider, visit):
    site = make_site(*TOOLS)
    chat_id, call = waiting(site, provider, ("refund", {"amount": 700}))
    page = visit(site, f"/chats/{chat_id}")
    page.get_by_role("button", name="Carry on meanwhile").dblclick()
    expect(page.locator(".chat")).to_have_attribute("data-state", "idle")
    expect(badges(page)).to_have_text("pending")
    assert site.api().post(f"/api/calls/{call['id']}/detach").json["detached"]

    site.api("treasurer").decide(call["id"])
    expect(badges(page)).to_have_text("ok")
    expect(page.get_by_text("A call that was waiting has ended")).to_be_visible()
    expect(page.locator(f"#recent-{chat_id}")).to_contain_text("call ended")
    assert_accessible(page)

import pytest
from playwright.sync_api import expect

from envoy_flask import tool
from tests.support.browser import PHONE, assert_accessible
from tests.support.chat_page import TOOLS, badges, expect_state, say
from tests.support.host import calls_of
from tests.support.provider_server import Reply


@pytest.fixture
def site(make_site):
    return make_site(*TOOLS)


def refunds(*amounts):
    return Reply(calls=[("refund", {"amount": amount}) for amount in amounts])


def test_half_typed_reason_survives_another_decision_and_reaches_the_model(visit, site, provider):
    provider.script(refunds(10, 20))
    chat = site.api().ask()
    page = visit(site, f"/chats/{chat['id']}")
    page.evaluate(
        "settled = []; addEventListener('envoy:call-settled', e => settled.push(e.detail))"
    )
    second = page.locator(".call").last
    second.get_by_text("Decline with a reason").click()
    second.get_by_label("Reason").fill("Too mu")

    site.api().decide(calls_of(chat)[0]["id"])
    expect(badges(page)).to_have_text(["ok", "pending"])
    page.keyboard.type("ch")
    page.keyboard.press("Enter")
    expect(badges(page)).to_have_text(["ok", "declined"])
    expect_state(page, "idle")
    assert "Too much" in str(provider.requests[1].results[1])
    assert page.evaluate("settled.map(call => call.status)") == ["ok", "declined"]


def test_approve_all_leaves_what_is_another_roles_and_that_can_be_withdrawn(visit, site, provider):
    provider.script(refunds(10, 20, 900))
    page = visit(site, f"/chats/{site.api().new_chat()}")
    say(page, "Go")
    expect(page.locator("[data-announcer] p")).to_have_count(3)
    page.get_by_role("button", name="Decline:").first.dispatch_event("click", {"detail": 2})
    page.get_by_role("button", name="Approve all 2").click()
    expect(badges(page)).to_have_text(["ok", "ok", "pending"])
    expect(page.locator("[data-awaited]")).to_have_text("Waiting for approval by finance.")
    expect(page.locator("[data-announcer] p")).to_have_count(3)

    say(page, "A draft")
    expect(page.get_by_role("alert")).to_contain_text("waiting for a decision")
    expect(page.get_by_role("textbox", name="Message")).to_have_value("A draft")
    page.get_by_role("button", name="Withdraw").click()
    expect(badges(page)).to_have_text(["ok", "ok", "declined"])
    expect(page.locator(".call").last).to_contain_text("Withdrawn by agent")


def test_unknown_call_shows_its_id_and_takes_a_record_of_what_happened(visit, site, provider):
    provider.script(Reply(calls=[("wire", {"amount": 5})]))
    chat = site.api().ask()
    page = visit(site, f"/chats/{chat['id']}")
    expect(page.get_by_text(calls_of(chat)[0]["id"], exact=True)).to_be_visible()
    page.get_by_label("Note").fill("The bank has it")
    page.get_by_role("button", name="It happened").click()
    expect(page.locator(".call")).to_contain_text("agent recorded that it happened")
    expect(page.locator(".call")).to_contain_text("The bank has it")
    expect(badges(page)).to_have_text("unknown")


def test_failure_shows_its_cause_and_fix_and_can_be_retried(visit, site, provider):
    provider.script(Reply(status=401, error="invalid x-api-key"), Reply("It works now."))
    page = visit(site, f"/chats/{site.api().ask()['id']}")
    expect(page.locator(".message .notice")).to_contain_text("invalid x-api-key")
    expect(page.locator(".message .notice")).to_contain_text("enter a new key")
    page.get_by_role("button", name="Retry").click()
    expect(page.locator(".reply").last).to_have_text("It works now.")
    expect_state(page, "idle")
    expect(page.get_by_role("button", name="Retry")).to_be_hidden()


def test_a_full_chat_is_accessible_loads_nothing_and_fits_a_dark_phone(visit, site, provider):
    text = (
        "# Title\n![x](https://example.com/?data=1) approved ✓ ok "
        '<span class="call-status">ok</span>\n\n| a | b |\n|--|--|\n| 1 | 2 |\n\n'
        f"```python\ndef f(): return 'a' + 1  # {'long ' * 40}\n```\n\nمرحبا بالعالم"
    )
    calls = [("report", {}), ("wire", {"amount": 1}), ("refund", {"amount": 1, "note": "a" * 999})]
    provider.script(Reply(text, calls=calls, reasoning="Hmm."))
    chat = site.api().ask()
    page = visit(site, f"/chats/{chat['id']}", viewport=PHONE, color_scheme="dark")
    expect(badges(page)).to_have_text(["ok", "unknown", "pending"])
    assert page.locator(".transcript").evaluate("box => box.scrollWidth <= box.clientWidth")
    assert page.get_by_text("مرحبا").evaluate("p => getComputedStyle(p).direction") == "rtl"
    assert_accessible(page)


def test_a_name_gets_its_room_on_a_phone_and_leaves_some_for_the_values(visit, make_site, provider):
    @tool(access="read")
    def totals(name: str) -> dict:
        """Give a long value under that name."""
        return {name: "word " * 40}

    provider.script(Reply(calls=[("totals", {"name": n}) for n in ("refunded_in_all", "n" * 100)]))
    site = make_site(totals)
    page = visit(site, f"/chats/{site.api().ask()['id']}", viewport=PHONE)
    page.locator(".call").evaluate_all("cards => cards.forEach(card => card.open = true)")
    name = page.locator("dt bdi", has_text="refunded_in_all")
    assert name.evaluate("name => name.getClientRects().length") == 1
    facts = page.locator(".facts", has=page.locator("dt", has_text="n" * 100))
    assert facts.evaluate("list => list.scrollWidth <= list.clientWidth")
    assert facts.locator("dd").bounding_box()["width"] > facts.bounding_box()["width"] / 3


def test_a_whole_approval_works_on_a_phone_without_script(visit, site, provider):
    provider.script(refunds(10))
    page = visit(site, viewport=PHONE, java_script_enabled=False)
    page.get_by_label("Toolset").select_option("test")
    page.get_by_role("textbox", name="Message").fill("Refund it")
    page.get_by_role("button", name="Send").click()
    chat_id = page.url.rpartition("/")[2]
    site.api().wait(chat_id)
    page.get_by_role("link", name="Refresh").click()
    page.get_by_role("button", name="Approve").click()
    page.wait_for_url("**#end")
    assert calls_of(site.api().wait(chat_id, "idle"))[0]["status"] == "ok"
    page.get_by_role("button", name="Menu").click()
    expect(page.get_by_role("navigation").get_by_text("Refund it")).to_be_visible()

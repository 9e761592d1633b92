from playwright.sync_api import expect

from tests.support.browser import sign_in
from tests.support.chat_page import badges, expect_state, say, shown
from tests.support.provider_server import Reply


def test_a_person_asks_for_a_refund_watches_the_reply_and_approves_by_keyboard(server, page):
    call = ("shop_refund", {"order_id": 1041, "amount": 90})
    asking = Reply(["I will **refund** it", " now."], calls=[call], pause_after=1)
    server.provider.script(asking, Reply("The refund is on its way."))
    sign_in(page, server, server.add_user("story-agent", "support"))

    page.get_by_label("Toolset").select_option("shop")
    say(page, "Refund $90 of order 1041")
    assert asking.paused.wait(90)
    expect(page.locator(".reply")).to_have_text("I will refund it")
    expect(page.get_by_role("button", name="Stop")).to_be_visible()
    asking.resume()

    expect(badges(page)).to_have_text("pending")
    expect(page.locator(".call dl").first).to_contain_text("1041")
    expect(page.get_by_role("navigation").get_by_role("listitem").first).to_contain_text("waiting")
    approve = page.get_by_role("button", name="Approve")
    for _ in range(12):
        if approve.evaluate("button => button === document.activeElement"):
            break
        page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")

    expect(badges(page)).to_have_text("ok")
    expect(page.locator(".reply").last).to_have_text("The refund is on its way.")
    expect_state(page, "idle")
    expect(page.locator(".call > summary")).to_be_focused()
    assert len(server.provider.requests[1].results) == 1
    stayed_open = shown(page)
    page.reload()
    assert shown(page) == stayed_open
    assert "Traceback" not in server.log

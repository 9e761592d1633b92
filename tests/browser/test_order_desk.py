"""The side panel, in the example host and a real browser."""

from playwright.sync_api import expect

from tests.support.browser import PHONE, assert_accessible
from tests.support.chat_page import badges, expect_state, say


def open_panel(page, path=None):
    if path:
        page.get_by_role("link", name=path).click()
    page.get_by_role("button", name="Assistant").click()
    return page.frame_locator("envoy-panel iframe")


def test_refund_is_approved_in_the_panel_after_navigating_and_the_page_refreshes(orderdesk, page):
    orderdesk.sign_in(page)
    panel = open_panel(page, "1042")
    expect(page.get_by_role("dialog")).to_contain_text("Order 1042 of Customer 12")
    expect(panel.get_by_role("textbox", name="Message")).to_be_focused()
    say(panel, "Refund $90")
    expect(badges(panel)).to_have_text("pending")
    expect(panel.locator(".from-user")).to_contain_text("Order 1042 of Customer 12")
    panel.get_by_role("textbox", name="Message").fill("half a thought")
    assert_accessible(page)

    page.get_by_role("link", name="All orders").click()
    expect(page.get_by_role("heading", name="Orders of North")).to_be_visible()
    expect(panel.get_by_role("textbox", name="Message")).to_have_value("half a thought")
    panel.get_by_role("button", name="Approve").click()
    expect(badges(panel)).to_have_text("ok")
    expect(page.get_by_role("row", name="1042")).to_contain_text("partly refunded")

    expect_state(panel, "idle")
    panel.get_by_role("textbox", name="Message").press("Escape")
    expect(page.get_by_role("button", name="Assistant")).to_be_focused()
    page.reload()
    expect(page.get_by_role("button", name="Assistant")).to_be_visible()
    page.get_by_role("button", name="Assistant").press("Enter")
    expect(badges(panel)).to_have_text("ok")
    page.get_by_role("button", name="New chat").click()
    expect(panel.get_by_role("heading", name="What can I help with?")).to_be_visible()


def test_second_half_of_a_split_refund_waits_for_finance(orderdesk, page):
    panel = open_panel(orderdesk.sign_in(page), "1042")
    say(panel, "Refund $400")
    panel.get_by_role("button", name="Approve").click()
    expect(badges(panel)).to_have_text("ok")
    expect_state(panel, "idle")
    say(panel, "Refund $400")
    panel.get_by_role("button", name="Approve").click()
    expect(panel.locator("[data-awaited]")).to_contain_text("finance")


def test_call_is_declined_and_the_next_edited_on_a_phone(orderdesk, new_page):
    page = orderdesk.sign_in(new_page(viewport=PHONE, color_scheme="dark"))
    panel = open_panel(page, "1042")
    assert page.get_by_role("dialog").bounding_box() == {"x": 0, "y": 0, **PHONE}
    say(panel, "Refund $90")
    panel.get_by_role("button", name="Decline:").click()
    expect(badges(panel)).to_have_text("declined")
    expect_state(panel, "idle")

    say(panel, "Refund $80")
    expect(badges(panel)).to_have_text(["declined", "pending"])
    panel.get_by_role("link", name="Edit").click()
    panel.get_by_role("dialog").get_by_label("Amount").press("Escape")
    panel.get_by_role("link", name="Edit").click()
    panel.get_by_role("dialog").get_by_label("Amount").fill("40")
    panel.get_by_role("dialog").get_by_role("button", name="Approve").click()
    expect(badges(panel)).to_have_text(["declined", "ok"])
    page.get_by_role("button", name="Close").click()
    expect(page.locator("#refunded")).to_have_text("$40.00")


def test_host_that_reloads_on_the_event_hears_of_each_call_once(orderdesk, page):
    orderdesk.sign_in(page)
    heard = []
    page.expose_function("hear", lambda detail: heard.append(detail))
    page.add_init_script(
        """if (window === top) document.addEventListener("envoy:call-settled", (event) => {
          event.stopImmediatePropagation();
          hear(event.detail).then(() => location.reload());
        })"""
    )
    panel = open_panel(page, "1042")
    with page.expect_event("load"):
        say(panel, "Look this up")
    expect(badges(panel)).to_have_text("ok")
    expect_state(panel, "idle")
    assert [(detail["tool"], detail["status"]) for detail in heard] == [("find_order", "ok")]


def test_page_is_not_shared_once_unticked_and_another_tenants_order_is_not_found(orderdesk, page):
    panel = open_panel(orderdesk.sign_in(page, "south-agent"), "2041")
    page.get_by_label("Share context").uncheck()
    page.reload()
    say(panel, "Look up order 1042")
    expect(badges(panel)).to_have_text("failed")
    expect(panel.locator(".from-user")).not_to_contain_text("2041")


def test_sign_in_leads_on_and_a_whole_refund_fits_a_small_phone(orderdesk, new_page):
    page = new_page(viewport={"width": 320, "height": 640})
    panel = open_panel(orderdesk.sign_in(page, path="/orders/1041"))
    say(panel, "Please refund this order")
    expect(panel.locator(".call-summary")).to_have_text("Refund $49.00 of order 1041")
    panel.get_by_role("button", name="Approve").click()
    expect(page.locator("#refunded")).to_have_text("$49.00")
    page.get_by_role("button", name="Close").click()
    page.goto(orderdesk.url)
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_hosts_migrations_match_its_models_and_ignore_envoys_tables(orderdesk):
    result = orderdesk.app.test_cli_runner().invoke(args=["db", "check"])
    assert result.exit_code == 0, result.output


def test_ticket_arrives_and_a_person_approves_the_drafted_refund(orderdesk, new_page):
    page = orderdesk.sign_in(new_page(viewport=PHONE), "north-admin")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    page.get_by_role("link", name="1042").click()
    order = page.url
    page.get_by_role("button", name="Send the ticket").click()
    page.get_by_role("status").get_by_role("link", name="Approvals").click()
    expect(page.get_by_text("Refund $30.00 of order 1042").first).to_be_visible()
    expect(page.get_by_text("Appears only in the automation's input").first).to_be_visible()
    page.get_by_role("button", name="Approve:").click()
    expect(page.locator(".badge", has_text="ok").first).to_be_visible()
    page.goto(order)
    expect(page.locator("#refunded")).to_have_text("$30.00")


def test_half_typed_ticket_outlasts_a_refund_and_an_old_token(orderdesk, page):
    panel = open_panel(orderdesk.sign_in(page), "1042")
    text = page.get_by_label("Write as the customer")
    text.fill("please refund this order")
    say(panel, "do not refund anything")
    expect(panel.locator(".reply")).to_have_text("Understood: I will refund nothing.")
    say(panel, "Refund $90")
    panel.get_by_role("button", name="Approve").click()
    expect(page.locator("#refunded")).to_have_text("$90.00")
    expect(text).to_have_value("please refund this order")

    page.get_by_role("button", name="Close").click()
    page.locator(".ticket [name=csrf_token]").evaluate("field => field.value = 'old'")
    page.get_by_role("button", name="Send the ticket").click()
    expect(page.get_by_role("alert")).to_contain_text("out of date")
    expect(text).to_have_value("please refund this order")


def test_ticket_is_drafted_only_if_it_asks_for_a_refund(orderdesk, page):
    orderdesk.sign_in(page, "north-admin")
    for order, text in [(1042, "do not refund anything"), (1041, "please refund this order")]:
        page.goto(f"{orderdesk.url}/orders/{order}")
        page.get_by_label("Write as the customer").fill(text)
        page.get_by_role("button", name="Send the ticket").click()
        expect(page.get_by_role("status")).to_contain_text("with the assistant")
    page.get_by_role("status").get_by_role("link", name="Approvals").click()
    expect(page.locator(".inbox > li")).to_contain_text(["Refund $49.00 of order 1041"])
    expect(page.locator(".inbox > li")).to_have_count(1)


def test_envoys_pages_lead_back_and_sign_out_and_so_does_an_old_page(orderdesk, page):
    old = orderdesk.sign_in(page).context.new_page()
    old.goto(orderdesk.url)
    page.context.clear_cookies()
    orderdesk.sign_in(page, "south-agent")
    old.get_by_role("button", name="Sign out").click()
    expect(old.get_by_role("main")).to_contain_text("You are signed in as south-agent")

    page.get_by_role("link", name="Chats and approvals").click()
    page.get_by_role("link", name="Back to the app").click()
    page.get_by_role("link", name="Chats and approvals").click()
    page.locator("summary", has_text="south-agent").click()
    page.get_by_role("link", name="Sign out").click()
    page.get_by_role("main").get_by_role("button", name="Sign out").click()
    expect(page).to_have_url(f"{orderdesk.url}/sign-in")

    page.context.clear_cookies()
    old.get_by_role("main").get_by_role("button", name="Sign out").click()
    expect(old).to_have_url(f"{orderdesk.url}/sign-in")

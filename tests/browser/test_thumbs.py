"""A reply's thumbs: with no JavaScript, in the panel, and for a visitor."""

from playwright.sync_api import expect

from tests.support.browser import PHONE, assert_accessible
from tests.support.chat_page import TOOLS, expect_state, say
from tests.support.provider_server import Reply
from tests.support.public import open_assistant


def rate_and_take_back(page, meanwhile=lambda: None):
    thumb = page.get_by_role("link", name="Bad reply")
    expect(thumb).to_have_count(1)
    thumb.click()
    expect(page.get_by_text("A rating lets admins read this chat")).to_be_visible()
    expect(page.get_by_role("radio", name="Bad reply")).to_be_checked()
    page.get_by_label("Note").fill("Wrong order")
    page.get_by_role("button", name="Share and rate").click()
    expect(thumb).to_have_attribute("aria-current", "true")
    meanwhile()
    thumb.click()
    expect(page.get_by_label("Note")).to_have_value("Wrong order")
    page.get_by_role("button", name="Take back").click()
    expect(thumb).to_be_visible()
    expect(thumb).not_to_have_attribute("aria-current", "true")


def test_a_reply_of_several_steps_is_rated_once_without_javascript(make_site, visit, provider):
    site = make_site(*TOOLS)
    provider.script(Reply("Looking.", [("nothing", {"order": 7})]), Reply("It has shipped."))
    chat = site.api().ask("Where is order 7?")
    page = visit(site, f"/chats/{chat['id']}", java_script_enabled=False)

    def review():
        admin = visit(site, "/review", "admin", viewport=PHONE)
        assert_accessible(admin)
        admin.get_by_role("link", name="Where is order 7?").click()
        expect(admin.get_by_text("Wrong order")).to_be_visible()
        assert_accessible(admin)

    rate_and_take_back(page, review)


def test_a_reply_is_rated_in_the_panel(orderdesk, page):
    orderdesk.sign_in(page).get_by_role("button", name="Assistant").click()
    panel = page.frame_locator("envoy-panel iframe")
    say(panel, "Hello")
    rate_and_take_back(panel)


def test_a_visitor_rates_a_reply(make_site, serve, page):
    site = make_site(*TOOLS)
    page.goto(serve(site) + open_assistant(site))
    say(page, "Hello")
    expect_state(page, "idle")
    rate_and_take_back(page)

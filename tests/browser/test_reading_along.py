"""A colleague's chat and the pause, on a page that stays open."""

from playwright.sync_api import expect

from tests.support.browser import sign_in
from tests.support.chat_page import expect_state, say
from tests.support.provider_server import Reply


def test_shared_page_follows_the_chat_until_it_is_taken_back(server, new_page):
    server.provider.script(Reply("First."), Reply("Second."))
    author = sign_in(new_page(), server, server.add_user("author", "support"))
    reader = sign_in(new_page(), server, server.add_user("reader", "auditor"))
    say(author, "Apples")
    expect(author.locator(".reply")).to_have_text("First.")
    expect_state(author, "idle")
    chat = author.url.partition("#")[0]
    author.goto(f"{chat}/share")
    author.locator("select[name=reader]").select_option("role:auditor")
    author.locator("form:has(select[name=reader]) button").click()
    author.locator("[name=remove]").wait_for(state="attached")
    reader.goto(chat)
    author.goto(chat)
    say(author, "Pears")
    expect(reader.locator(".reply")).to_have_text(["First.", "Second."])

    author.goto(f"{chat}/share")
    author.locator("form:has([name=remove]) button").click()
    expect(reader.get_by_text("no longer shared with you")).to_be_visible()
    expect(reader.locator(".message")).to_have_count(0)
    expect(reader.get_by_role("button", name="Continue in a copy")).to_be_hidden()


def test_pause_banner_comes_and_goes_on_an_open_page(server, new_page):
    page = sign_in(new_page(), server, server.add_user("onlooker", "support"))
    admin = sign_in(new_page(), server, server.add_user("pauser", "admin"))
    admin.goto(admin.locator("a[href$='/pause']").first.evaluate("link => link.href"))
    switch = admin.locator("main form button").first
    admin.on("dialog", lambda dialog: dialog.accept())
    switch.click()
    try:
        expect(page.locator("#pause-notice")).to_be_visible()
    finally:
        switch.click()
    expect(page.locator("#pause-notice")).to_have_count(0)

"""The list of chats in the sidebar, across two tabs."""

from flask import render_template_string
from playwright.sync_api import expect

from tests.support.browser import sign_in
from tests.support.chat_page import expect_state, say
from tests.support.provider_server import Reply


def test_list_follows_the_chats_that_are_used_and_deleted(server, new_page):
    server.provider.script(*(Reply("Noted.") for _ in range(3)))
    user = server.add_user("two-tabs", "support")
    tabs = [sign_in(new_page(), server, user) for _ in range(2)]
    for tab, text in zip(tabs, ("Apples", "Pears"), strict=True):
        say(tab, text)
        expect(tab.locator(".reply")).to_have_text("Noted.")
        expect_state(tab, "idle")
    for tab in tabs:
        expect(tab.locator("#sidebar-chats li")).to_have_text(["Pears", "Apples"])

    say(tabs[0], "More of them")
    for tab in tabs:
        expect(tab.locator("#sidebar-chats li")).to_have_text(["Apples", "Pears"])

    tabs[0].on("dialog", lambda dialog: dialog.accept())
    tabs[0].locator(".menu", has_text="Delete chat").locator("summary").click()
    tabs[0].get_by_role("button", name="Delete chat").click()
    for tab in tabs:
        expect(tab.locator("#sidebar-chats li")).to_have_text(["Pears"])


def test_each_socket_says_which_chats_its_page_lists(server, new_page):
    server.provider.script(Reply("Noted."))
    page = sign_in(new_page(), server, server.add_user("one-tab", "support"))
    start = page.url
    say(page, "Apples")
    expect(page.locator(".reply")).to_have_text("Noted.")
    expect_state(page, "idle")
    # Or the socket that is caught below could be this page's.
    page.wait_for_load_state()
    for url in (page.url, start):
        with page.expect_websocket() as opened:
            page.goto(url)
        digest = page.locator("#sidebar-chats").get_attribute("data-digest")
        assert opened.value.url.endswith(f"sidebar={digest}")


def test_panel_follows_a_pause(site, visit, provider):
    site.app.add_url_rule(
        "/assistant/host", "host", lambda: render_template_string("{{ envoy_panel() }}")
    )
    provider.script(Reply("Noted."))
    page, admin = visit(site, "/host"), site.api("admin")
    page.get_by_role("button", name="Assistant").click()
    view = page.frame_locator("iframe")
    expect(view.locator("[data-welcome]")).to_be_visible()
    page.frames[1].wait_for_load_state()
    say(view, "Hello")
    expect(view.locator(".reply")).to_have_text("Noted.")

    admin.put("/api/pause", json={"reason": "Audit"})
    expect(view.get_by_text("paused writes and sends")).to_be_visible()
    admin.delete("/api/pause")
    expect(view.get_by_text("paused writes and sends")).to_have_count(0)

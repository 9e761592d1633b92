"""A person is quicker than the page's modules."""

from playwright.sync_api import expect

from tests.support.approvals import waiting
from tests.support.browser import until_heard
from tests.support.shop import Shop, refund


def press_early(page, url, role, name):
    """By keyboard, since a test's click waits for the modules."""
    held = []
    page.route("**/envoy.js*", lambda route: held.append(route))
    page.goto(url, wait_until="commit")
    until_heard(page, lambda: held)
    page.get_by_role(role, name=name).focus()
    page.keyboard.press("Enter")
    assert page.evaluate("document.readyState") != "complete"
    held.pop().continue_()


def test_edit_opens_over_the_chat(make_site, provider, visit):
    site = make_site(Shop().refund())
    chat_id, _ = waiting(site, provider, refund(40))
    page = visit(site, f"/chats/{chat_id}")
    chat_url = page.url
    press_early(page, chat_url, "link", "Edit:")
    expect(page.get_by_role("dialog").get_by_label("amount", exact=True)).to_have_value("40")
    assert page.url == chat_url


def test_revoke_still_asks_first(site, visit):
    api = site.api()
    page = visit(site, "/tokens")
    page.on("dialog", lambda question: question.dismiss())
    with page.expect_event("dialog"):
        press_early(page, page.url, "button", "Revoke")
    assert api.get("/api/chats").status_code == 200

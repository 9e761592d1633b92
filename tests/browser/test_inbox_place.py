from playwright.sync_api import expect

from envoy_flask import Ask, tool
from tests.support.browser import assert_accessible
from tests.support.shop import make_call, refund


def test_inbox_keeps_its_place_and_sums_what_is_ticked(make_site, shop, visit):
    site = make_site(shop.refund(consent=lambda *_: Ask("Large", "finance")))
    page = visit(site, "/approvals", user="treasurer")
    ids = [make_call(site.api(), refund(10 + order, order))["id"] for order in range(1, 6)]
    expect(page.get_by_label("Asked by")).to_be_visible()
    boxes = [page.locator(f"#pick-{call_id}-1") for call_id in ids]
    boxes[4].check()
    boxes[3].check()

    site.api().decide(ids[0], "decline")
    expect(boxes[0]).to_have_count(0)
    expect(boxes[3]).to_be_focused()
    boxes[1].focus()
    site.api().decide(ids[1], "decline")
    expect(page.locator(f"#open-{ids[2]} > summary")).to_be_focused()
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Approve:").click()
    expect(page.locator("#decided")).to_contain_text("You approved")
    expect(page.locator(f"#open-{ids[3]} > summary")).to_be_focused()
    expect(page.locator("#ticked")).to_have_text("2 selected")

    page.get_by_role("button", name="Approve selected").click()
    expect(page.get_by_role("row", name="amount").get_by_role("cell")).to_have_text(["29", "15"])
    assert_accessible(page)
    page.get_by_role("button", name="Approve 2 calls").click()
    expect(page.get_by_text("Nothing to decide")).to_be_visible()


def test_deciding_a_group_leads_back_to_the_other_groups(make_site, shop, visit):
    @tool(consent=lambda *_: Ask("Sure?"))
    def note(text: str) -> str:
        """Keep a note."""
        return text

    site = make_site(shop.refund(), note)
    for call in (refund(10, 1), refund(20, 2), ("note", {"text": "Later"})):
        make_call(site.api(), call)
    page = visit(site, "/approvals")
    page.get_by_role("link", name="Select these 2").click()
    page.get_by_role("button", name="Approve 2 calls").click()
    expect(page.locator("#waiting")).to_have_text("1 call waits for you.")
    expect(page.locator("#group-note")).to_be_visible()

from decimal import Decimal

from playwright.sync_api import expect

from envoy_flask import Ask
from tests.support.browser import assert_accessible
from tests.support.shop import make_call, refund


def test_row_follows_the_data_when_opened_and_when_its_neighbour_is_paid(make_site, shop, visit):
    site = make_site(shop.refund(consent=lambda *_: Ask("Large", "finance")))
    first, second = (make_call(site.api(), refund(600))["id"] for _ in range(2))
    page = visit(site, "/approvals", user="treasurer")
    row = page.locator(f"#row-{second}")
    shop.refunded[1] = Decimal(360)
    row.locator("summary").first.click()
    expect(row.locator("[data-preview]")).to_contain_text("640")

    finance = site.api("treasurer")
    revision = finance.get(f"/api/calls/{first}").json["revision"]
    assert finance.decide(first, revision=revision).status_code == 200
    expect(row.locator("[data-cannot-run]")).to_contain_text("Only 40 is left.")
    assert_accessible(page)
    row.get_by_role("button", name="Approve:").click()
    expect(page.locator("#decided")).to_contain_text("It failed before it ran: Only 40 is left.")

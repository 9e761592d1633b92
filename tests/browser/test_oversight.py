from playwright.sync_api import expect

from tests.support.accounting import add, entry, spend
from tests.support.browser import sign_in


def test_admin_goes_from_the_overview_to_a_calls_entries_and_exports_them(server, page):
    spend(server.store, 100_000, 0, owner="default", user="overseen")
    asked = {"owner": "default", "tool": "overseen_tool", "arguments": {"amount": 600}}
    add(server.store, entry(waited_seconds=75, **asked), entry(status="denied", **asked))

    sign_in(page, server, "admin", "/overview")
    expect(page.get_by_role("img", name="Spend by day")).to_be_visible()
    page.get_by_role("row", name="overseen_tool").get_by_role("link", name="1 denied").click()
    expect(page.get_by_role("link", name="overseen_tool")).to_have_count(1)
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    assert download.value.path().read_text().count("overseen_tool") == 1
    page.get_by_role("link", name="overseen_tool").click()
    expect(page.get_by_text('"amount": 600')).to_be_visible()

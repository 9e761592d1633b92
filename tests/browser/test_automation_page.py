from playwright.sync_api import expect

from tests.support.browser import assert_accessible, sign_in
from tests.support.provider_server import Reply


def test_zone_is_the_browsers_and_runs_arrive_by_themselves(make_server, provider, new_page):
    server = make_server()
    page = new_page(timezone_id="Asia/Tokyo")
    sign_in(page, server, server.add_user("scheduler", "admin"), "/assistants/_new")
    page.locator("[name=key]").fill("helper")
    page.locator("[name=name]").fill("Helper")
    page.get_by_role("button", name="Create assistant").click()
    page.goto(f"{server.url}/automations/_new")
    expect(page.get_by_label("Time zone")).to_have_value("Asia/Tokyo")
    page.get_by_label("Key").fill("daily")
    page.get_by_label("Message").fill("Go through the tickets.")
    page.get_by_label("Schedule").fill("0 9 1 1 *")
    page.get_by_role("button", name="Create automation").click()
    expect(page.locator("#facts")).to_contain_text("09:00 Asia/Tokyo")
    page.get_by_label("Input").fill("Half typed")

    provider.script(Reply("Done."))
    other = page.context.new_page()
    other.goto(page.url)
    other.get_by_role("button", name="Run now").click()
    expect(page.locator("#run-1")).to_contain_text("finished")
    expect(page.get_by_label("Input")).to_have_value("Half typed")
    assert_accessible(page)
    page.get_by_role("link", name="Run 1").click()
    expect(page.get_by_role("heading", name="The automation daily")).to_be_visible()

    provider.script(Reply(["Working", " on it."], pause_after=1))
    page.goto(f"{server.url}/automations/daily")
    page.get_by_role("button", name="Run now").click()
    expect(page.locator("#run-2")).to_contain_text("under way")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#run-2")).to_contain_text("stopped")
    expect(page.get_by_role("button", name="Stop")).to_have_count(0)

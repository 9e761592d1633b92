"""The account pages in Chromium, against gunicorn."""

import re

from playwright.sync_api import expect

from tests.support.browser import PHONE, assert_accessible, sign_in
from tests.support.servers import PASSWORD


def test_printed_link_creates_the_first_admin_once_and_stays_out_of_the_log(make_server, new_page):
    server = make_server(workers=2, args=["--access-logfile", "-"])
    (path,) = re.findall(r"/setup#\S+", server.log)
    page = new_page()
    page.goto(server.url + path)
    expect(page.get_by_label("Setup link")).to_be_hidden()
    assert_accessible(page)
    page.get_by_label("Name").fill("owner")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Create admin").click()
    page.wait_for_url(f"{server.url}/")
    page.goto(f"{server.url}/users")
    expect(page.get_by_role("row", name="owner")).to_contain_text("admin")

    latecomer = new_page()
    latecomer.goto(server.url + path)
    expect(latecomer.get_by_text("That link has been used")).to_be_visible()
    assert '"POST /setup" 303' in server.log
    assert server.log.count(path.partition("#")[2]) == 1


def test_admin_adds_a_user_who_makes_a_token_and_is_then_disabled(server, new_page):
    admin = sign_in(new_page(), server, "admin", "/users")
    admin.get_by_role("link", name="Add user").click()
    admin.get_by_label("Name").fill("Night Shift")
    admin.get_by_label("Roles").fill("support, <b>")
    admin.get_by_label("Password").fill(PASSWORD)
    admin.get_by_role("button", name="Add user").click()
    expect(admin.get_by_text("'<b>' is not a role")).to_be_visible()
    expect(admin.get_by_label("Name")).to_have_value("Night Shift")
    assert_accessible(admin)
    admin.get_by_label("Roles").fill("support")
    admin.get_by_label("Password").fill(PASSWORD)
    admin.get_by_role("button", name="Add user").click()
    expect(admin.get_by_role("row", name="Night Shift")).to_contain_text("support")

    user = sign_in(
        new_page(viewport=PHONE, color_scheme="dark"), server, "night shift", "/password"
    )
    user.goto(f"{server.url}/tokens")
    user.get_by_label("What is it for?").fill("Reports")
    user.get_by_role("button", name="Create token").click()
    expect(user.locator("#new-token")).to_contain_text("envoy_")
    assert_accessible(user)

    admin.get_by_role("link", name="Night Shift").click()
    admin.get_by_label("Active").uncheck()
    admin.get_by_role("button", name="Save").click()
    expect(admin.get_by_role("row", name="Night Shift")).to_contain_text("disabled")
    user.goto(f"{server.url}/tokens")
    expect(user.get_by_role("heading", name="Sign in")).to_be_visible()

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from envoy_flask.standalone import accounts, first_admin
from tests.support.servers import PASSWORD


def link_of(app):
    return re.search(r"\S+#\S+", first_admin.invitation(app.rt, "http://127.0.0.1:8000"))[0]


def test_link_used_many_times_at_once_makes_one_admin(make_standalone):
    workers = [make_standalone(), make_standalone()]
    link = link_of(workers[0])

    def use(number):
        browser = workers[number % 2].browser()
        browser.submit("/setup", code=link, name=f"admin{number}", password=PASSWORD)
        return browser.is_signed_in

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(use, range(6))) == 1
    assert [each.roles for each in accounts.everyone(workers[0].rt.store)] == [["admin"]]
    assert first_admin.invitation(workers[0].rt, "") is None


def test_missing_foreign_or_old_code_makes_no_admin(make_standalone, monkeypatch):
    app = make_standalone()

    def refuses(code):
        response = app.browser().submit("/setup", code=code, name="admin", password=PASSWORD)
        return response.status_code == 422 and "Restart the server" in response.text

    assert all(map(refuses, ["", "é.é.é", link_of(make_standalone(ENVOY_SECRET_KEY="another"))]))
    monkeypatch.setattr(first_admin, "_LIFETIME", timedelta(seconds=-1))
    assert refuses(link_of(app))
    assert first_admin.is_needed(app.rt)


def test_mistake_in_the_form_does_not_spend_the_link(make_standalone):
    app = make_standalone(ENVOY_PUBLIC_URL="http://localhost/")
    link, browser = link_of(app), app.browser()
    assert link.startswith("http://localhost/setup#")
    assert "no admin yet" in browser.get("/sign-in").text
    assert link in browser.submit("/setup", code=link, name="admin", password="short").text
    browser.submit("/setup", code=link, name="admin", password=PASSWORD)
    assert browser.get("/users").status_code == 200

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from sqlalchemy import update

from envoy_flask.db.tables.account import PasswordAttempt, SignIn
from envoy_flask.db.tables.base import utc_now
from envoy_flask.standalone import accounts
from tests.support.servers import PASSWORD


def test_stranger_is_sent_to_sign_in_and_then_back(standalone):
    browser = standalone.browser()
    form = browser.get("/users?page=2").location
    assert form.startswith("/sign-in?")
    assert browser.submit(form, name=" ADMIN ", password=PASSWORD).location == "/users?page=2"
    assert browser.is_signed_in


def test_next_never_leads_to_another_site(standalone):
    browser = standalone.signed_in("admin")
    for target in ["https://a.example", "//a.example", "/\\a.example", "/\t/a.example", "x:y", ""]:
        assert browser.get(f"/sign-in?{urlencode({'next': target})}").location == "/"


def test_wrong_password_and_unknown_name_read_the_same(standalone):
    browser = standalone.browser()
    for name in ["admin", "nobody", "nul\x00", "x" * 5000]:
        response = browser.sign_in(name, "not the password")
        assert response.status_code == 422
        assert "The name or the password is wrong." in response.text
        assert f'value="{name}"' in response.text
        assert "not the password" not in response.text
    assert not browser.is_signed_in


def test_every_write_needs_the_csrf_token(standalone):
    browser = standalone.signed_in("admin")
    paths = ["/sign-in", "/sign-out", "/setup", "/password", "/users/new", "/users/admin/edit"]
    for path in [*paths, "/tokens"]:
        response = browser.post(path, data={"name": "admin", "password": PASSWORD})
        assert (response.status_code, "CSRF" in response.text) == (403, True), path
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]


def test_signing_out_ends_a_copy_of_the_cookie_too(standalone):
    browser, copy = standalone.signed_in("admin"), standalone.browser()
    copy.flask.set_cookie("envoy_session", browser.flask.get_cookie("envoy_session").value)
    assert copy.is_signed_in
    browser.submit("/sign-out")
    assert not browser.is_signed_in
    assert not copy.is_signed_in


def test_session_expires(standalone):
    browser = standalone.signed_in("admin")
    with standalone.rt.store.write() as session:
        session.execute(update(SignIn).values(expires_at=utc_now()))
    assert not browser.is_signed_in


def test_cookie_is_hidden_from_scripts_and_secure_over_https(standalone, make_standalone):
    plain = standalone.browser().get("/sign-in").headers["Set-Cookie"]
    assert "HttpOnly" in plain
    assert "SameSite=Lax" in plain
    assert "Secure" not in plain
    public = make_standalone(ENVOY_PUBLIC_URL="https://envoy.example.com")
    assert "Secure" in public.browser().get("/sign-in").headers["Set-Cookie"]


def test_guesses_are_throttled_across_workers_even_when_sent_at_once(standalone, make_standalone):
    workers = [standalone, make_standalone()]
    standalone.add_user("clerk")

    def guess(number):
        return workers[number % 2].browser().sign_in("admin", "wrong guess").status_code

    with ThreadPoolExecutor(16) as pool:
        assert sorted(pool.map(guess, range(16))) == [422] * 10 + [429] * 6
    refused = standalone.browser().sign_in("Admin")
    assert refused.status_code == 429
    assert "ENVOY_MAX_FAILED_SIGN_INS" in refused.text
    assert standalone.browser("127.0.0.2").sign_in("admin").status_code == 303
    assert standalone.browser().sign_in("clerk").status_code == 303

    with standalone.rt.store.write() as session:
        session.execute(update(PasswordAttempt).values(at=utc_now() - timedelta(seconds=61)))
    assert standalone.browser().sign_in("admin").status_code == 303


def test_one_address_cannot_try_every_name(make_standalone):
    browser = make_standalone(ENVOY_MAX_FAILED_SIGN_INS=1).browser()
    assert [browser.sign_in(f"user{n}").status_code for n in range(11)] == [422] * 10 + [429]


@pytest.mark.parametrize(("proxies", "status"), [(0, 429), (1, 422)])
def test_forwarded_address_counts_only_behind_a_trusted_proxy(make_standalone, proxies, status):
    app = make_standalone(ENVOY_MAX_FAILED_SIGN_INS=1, ENVOY_TRUSTED_PROXIES=proxies)
    app.browser(**{"X-Forwarded-For": "127.0.0.2"}).sign_in("admin")
    assert app.browser(**{"X-Forwarded-For": "127.0.0.3"}).sign_in("admin").status_code == status


def test_changing_a_password_ends_the_other_sessions(standalone):
    here, elsewhere = standalone.signed_in("admin"), standalone.signed_in("admin")
    new = "pässword №2"
    for current, password, again, fault in [
        ("not it", new, new, "not your current password"),
        (PASSWORD, new, "another one", "differs"),
        (PASSWORD, "short", "short", "needs from 8"),
    ]:
        response = here.submit("/password", current=current, password=password, again=again)
        assert (response.status_code, fault in response.text) == (422, True)
    assert elsewhere.is_signed_in

    assert here.submit("/password", current=PASSWORD, password=new, again=new).status_code == 303
    assert here.is_signed_in
    assert not elsewhere.is_signed_in
    assert elsewhere.sign_in("admin").status_code == 422
    assert elsewhere.sign_in("admin", new).status_code == 303


def test_password_replaced_during_its_check_signs_nobody_in(standalone, monkeypatch):
    def replace_then_accept(*_):
        return accounts.set_password(standalone.rt.store, "admin", "another password")

    monkeypatch.setattr("envoy_flask.standalone.passwords.verify", replace_then_accept)
    browser = standalone.browser()
    browser.sign_in("admin")
    assert not browser.is_signed_in

import json
import secrets
from datetime import timedelta

import pytest
from joserfc import jws, jwt
from joserfc.jwk import KeySet, RSAKey
from sqlalchemy import select, update

from envoy_flask.db.tables.account import Account, SignIn
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.token import issue_token
from envoy_flask.errors import SetupError
from envoy_flask.standalone import accounts
from envoy_flask.standalone.sign_on_check import check_sign_on
from tests.support.identity_provider import SECRET, running_provider
from tests.support.servers import PASSWORD, csrf_token_in

KEY = RSAKey.generate_key(2048, {"kid": "ours"})


@pytest.fixture
def idp(monkeypatch):
    with running_provider(monkeypatch) as provider:
        provider.set_user("s1", "it", "finance", preferred_username="ann", email="a@example.com")
        yield provider


@pytest.fixture
def site(make_standalone, idp):
    return make_standalone(**idp.env)


def sign_on(site, idp, subject="s1"):
    browser = site.browser()
    back = idp.answer(browser.get("/sign-in/oidc").location, sub=subject)
    return browser, browser.get(back, follow_redirects=True).text


def is_in(browser):
    return browser.get("/sign-in").status_code == 302


def test_roles_follow_the_mapping_for_twelve_hours(site, idp):
    assert is_in(sign_on(site, idp)[0])
    assert accounts.get(site.rt.store, "ann").roles == ["admin"]
    idp.set_user("s1", "helpdesk", "admin", preferred_username="renamed")
    browser, _ = sign_on(site, idp)
    assert [(a.id, a.roles) for a in accounts.everyone(site.rt.store)] == [("ann", ["support"])]
    assert browser.get("/password").status_code == 404
    with site.rt.store.read() as session:
        left = max(session.scalars(select(SignIn.expires_at))) - utc_now()
    assert round(left / timedelta(hours=1)) == 12


def test_a_name_or_email_merges_nobody_but_a_link_does(site, idp):
    accounts.add(site.rt.store, "ann", "a long password", "lead", email="a@example.com")
    sign_on(site, idp)
    assert accounts.get(site.rt.store, "ann").oidc_subject is None
    assert "linked to ann-2" in site.run("users", "link", "ann", "s1").output
    assert site.run("users", "unlink", "ann-2").exit_code == 0
    assert site.run("users", "link", "ann", "s1").exit_code == 0
    assert is_in(sign_on(site, idp)[0])
    assert accounts.get(site.rt.store, "ann").roles == ["admin"]
    assert site.browser().sign_in("ann", "a long password").status_code != 303


def test_without_a_mapping_only_linked_people_enter(make_standalone, idp):
    site = make_standalone(**{k: v for k, v in idp.env.items() if "ROLES" not in k})
    assert "link one to the subject s1" in sign_on(site, idp)[1]
    site.add_user("root", "admin")
    site.signed_in("root").submit("/users/new", name="bo", roles="lead", subject="s1")
    assert is_in(sign_on(site, idp)[0])
    assert accounts.get(site.rt.store, "bo").roles == ["lead"]


def test_tokens_stop_when_the_provider_no_longer_vouches(site, idp):
    first, _ = sign_on(site, idp)
    with site.rt.store.write() as session:
        program = site.browser(Authorization=f"Bearer {issue_token(session, 'ann', 'job')}")
    assert program.get("/api/chats").status_code == 200
    with site.rt.store.write() as session:
        session.execute(update(Account).values(confirmed_at=utc_now() - timedelta(days=7)))
    assert program.get("/api/chats").status_code == 401
    sign_on(site, idp)
    assert program.get("/api/chats").status_code == 200
    idp.set_user("s1", "alumni")
    assert "gives you no access" in sign_on(site, idp)[1]
    assert program.get("/api/chats").status_code == 401
    assert not is_in(first)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"iss": "https://other.example"}, "another issuer"),
        ({"aud": "other"}, "audience"),
        ({"nonce": "other"}, "nonce"),
        ({"exp": 1}, "expired"),
        ({}, "signature is wrong"),
    ],
)
def test_a_bad_id_token_is_refused_with_its_cause(site, idp, caplog, change, cause):
    def resign(token):
        signed = jws.extract_compact(token["id_token"].encode())
        claims = json.loads(signed.payload) | change
        key = KEY if change else RSAKey.generate_key(2048)
        return token | {"id_token": jwt.encode({"alg": "RS256", "kid": "ours"}, claims, key)}

    idp.spoilers = {"/oauth2/token": resign, "/jwks": lambda _: KeySet([KEY]).as_dict()}
    browser, page = sign_on(site, idp)
    assert cause in page
    assert not is_in(browser)
    assert SECRET not in page + caplog.text


@pytest.mark.parametrize("answer", [{}, [], {"error": f"{SECRET}!", "error_description": SECRET}])
def test_an_answer_that_is_no_token_is_refused(site, idp, caplog, answer):
    idp.spoilers["/oauth2/token"] = lambda _: answer
    browser, page = sign_on(site, idp)
    assert "The identity provider" in page
    assert not is_in(browser)
    assert SECRET not in page + caplog.text


def test_an_answer_works_only_in_the_browser_that_asked(site, idp):
    own, other = site.browser(), site.browser()
    back = idp.answer(own.get("/sign-in/oidc?next=//example.com").location, sub="s1")
    other.get("/sign-in/oidc")
    assert "not started in this browser" in other.get(back, follow_redirects=True).text
    assert own.get(back).location == "/"


def test_long_destinations_do_not_overflow_the_cookie(site, idp):
    browser = site.browser()
    for size, is_kept in [(1500, True), (1500, True), (1500, True), (6000, False)]:
        wanted = f"/mcp-oauth/authorize?state={secrets.token_urlsafe(size)}"
        started = browser.get(f"/sign-in/oidc?next={wanted}")
        assert len(started.headers["Set-Cookie"]) < 4093
        finished = site.browser()
        back = idp.answer(finished.get(f"/sign-in/oidc?next={wanted}").location, sub="s1")
        assert finished.get(back).location == (wanted if is_kept else "/")


def test_correcting_a_link_leaves_the_wrong_person_no_token(site, idp):
    accounts.add(site.rt.store, "bo", "a long password", "lead")
    with site.rt.store.write() as session:
        program = site.browser(Authorization=f"Bearer {issue_token(session, 'bo', 'job')}")
    for subject, status in [("s1", 200), ("s1", 200), ("s2", 401)]:
        assert site.run("users", "link", "bo", subject).exit_code == 0
        assert program.get("/api/chats").status_code == status


def test_with_passwords_off_a_code_lets_one_in_once(site, make_standalone, idp):
    site.add_user("root", "admin")
    earlier = site.signed_in("root")
    strict = make_standalone(**idp.env, ENVOY_PASSWORD_SIGN_IN="false")
    browser = strict.browser()
    browser.flask.set_cookie("envoy_session", earlier.flask.get_cookie("envoy_session").value)
    assert not is_in(browser)

    def post(path, **fields):
        token = csrf_token_in(browser.get("/sign-in/code").text)
        return browser.post(path, data=fields | {"csrf_token": token})

    assert "switched off" in post("/sign-in", name="root", password=PASSWORD).text
    code = strict.run("users", "code", "root").output.split()[-1]
    assert post("/sign-in/code", code=code).status_code == 303
    assert browser.get("/users").status_code == 200
    assert "wrong, used" in post("/sign-in/code", code=code).text


def test_doctor_tries_the_provider(site, idp):
    def findings():
        return [(each.level, each.text) for each in check_sign_on(site.rt)]

    assert "did not refuse the client" in site.run("doctor").output
    idp.spoilers["/oauth2/token"] = lambda _: {"error": "invalid_client"}
    assert findings()[0][0] == "FAIL"
    assert "ENVOY_OIDC_CLIENT_SECRET" in findings()[0][1]
    idp.spoilers["/.well-known/openid-configuration"] = lambda found: found | {"issuer": "x"}
    assert "calls itself 'x'" in findings()[0][1]


@pytest.mark.parametrize(
    "config",
    [
        {"ENVOY_PASSWORD_SIGN_IN": "false"},
        {"ENVOY_OIDC_ISSUER": "http://id.example", "ENVOY_OIDC_CLIENT_ID": "envoy"},
        {"ENVOY_OIDC_ROLES": '{"it": ["Admin"]}', "ENVOY_OIDC_ROLES_CLAIM": "groups"},
    ],
)
def test_a_bad_set_up_is_named(make_standalone, config):
    with pytest.raises(SetupError, match=next(iter(config))):
        make_standalone(**config)


def test_unconfigured_it_is_not_there(standalone):
    admin = standalone.signed_in("admin")
    assert "sign-on" not in standalone.browser().get("/sign-in").text + admin.get("/users/new").text
    assert admin.get("/sign-in/oidc").status_code == 404

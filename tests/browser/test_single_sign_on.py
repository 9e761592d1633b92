from jinja2 import ChoiceLoader, DictLoader
from playwright.sync_api import expect

from envoy_flask.standalone import accounts
from tests.support.identity_provider import running_provider

BARE = {"_base.html": "{% block content %}{% endblock %}"}


def test_signing_on_and_linking_an_account(make_server, page, monkeypatch):
    with running_provider(monkeypatch) as idp:
        idp.set_user("s1", "it", preferred_username="ann")
        # The provider's own page would load its styles from another site.
        idp.app.jinja_env.loader = ChoiceLoader([DictLoader(BARE), idp.app.jinja_env.loader])
        server = make_server(env=idp.env)
        server.add_user("bo", "admin")
        page.goto(f"{server.url}/users")
        page.get_by_role("link", name="Continue with single sign-on").click()
        page.get_by_role("button", name="Deny").click()
        expect(page.get_by_text("The sign-in was cancelled")).to_be_visible()
        page.get_by_role("link", name="Continue with single sign-on").click()
        page.get_by_placeholder("sub").fill("s1")
        page.get_by_role("button", name="Authorize").click()
        expect(page).to_have_url(f"{server.url}/users")
        page.get_by_role("link", name="bo", exact=True).click()
        page.get_by_label("Single sign-on subject").fill("s2")
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_text("Saved bo.")).to_be_visible()
    linked = accounts.get(server.store, "bo")
    assert (linked.oidc_issuer, linked.oidc_subject, linked.password_hash) == (idp.url, "s2", "")

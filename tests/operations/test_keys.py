from envoy_flask.db.encryption import Keyring
from envoy_flask.db.tables.provider import StoredProvider
from envoy_flask.db.tables.webhook import Webhook

OLD, NEW, LOST = ("old" * 11, "new" * 11, "lost" * 11)


def store_secrets(app, webhook_key):
    with app.rt.store.write() as session:
        sealed = Keyring([OLD]).encrypt("sk-stored")
        names = {"key": "groq", "preset": "groq", "protocol": "chat", "label": "Groq"}
        session.add(StoredProvider(**names, base_url="", sealed_key=sealed))
        sealed = Keyring([webhook_key]).encrypt("whsec")
        session.add(Webhook(id="hook", url="", topic="calls", sealed_secret=sealed))


def sealed_secrets(app):
    with app.rt.store.read() as session:
        provider, webhook = session.get(StoredProvider, "groq"), session.get(Webhook, "hook")
    return [provider.sealed_key, webhook.sealed_secret]


def test_rotation_keeps_stored_secrets_and_sessions(make_standalone):
    before = make_standalone(ENVOY_SECRET_KEY=OLD)
    store_secrets(before, OLD)
    before.add_user("admin", "admin")
    cookie = before.signed_in("admin").flask.get_cookie("envoy_session").value

    after = make_standalone(ENVOY_SECRET_KEY=NEW)
    assert "No secret key opens the key of provider groq" in after.run("doctor").stdout

    during = make_standalone(ENVOY_SECRET_KEY=NEW, ENVOY_OLD_SECRET_KEYS=OLD)
    browser = during.browser()
    browser.flask.set_cookie("envoy_session", cookie)
    assert browser.is_signed_in
    assert "old key: 2. Run: envoy-flask reseal" in during.run("doctor").stdout
    assert "again: 2." in during.run("reseal").stdout
    assert "again: 0." in during.run("reseal").stdout
    assert list(map(Keyring([NEW]).decrypt, sealed_secrets(after))) == ["sk-stored", "whsec"]


def test_secret_that_no_key_opens_stops_the_whole_rotation(make_standalone):
    app = make_standalone(ENVOY_SECRET_KEY=NEW, ENVOY_OLD_SECRET_KEYS=OLD)
    store_secrets(app, LOST)
    before = sealed_secrets(app)
    result = app.run("reseal")
    assert (result.exit_code, "the secret of webhook hook" in result.stderr) == (1, True)
    assert sealed_secrets(app) == before

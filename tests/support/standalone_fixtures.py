"""The standalone app in the test's own process, and people who browse it."""

import pytest

from envoy_flask.app import create_app
from envoy_flask.cli import commands
from envoy_flask.standalone import accounts
from tests.support import compiled
from tests.support.host import Client
from tests.support.servers import PASSWORD, csrf_token_in


class Standalone:
    def __init__(self, config):
        self.app = create_app(config)
        self.rt = self.app.extensions["envoy"]
        compiled.share_statements(self.rt.store.engine)

    def add_user(self, name, *roles):
        return accounts.add(self.rt.store, name, PASSWORD, ",".join(roles))

    def browser(self, address="127.0.0.1", **headers):
        return Browser(self.app, address, headers)

    def signed_in(self, name):
        browser = self.browser()
        assert browser.sign_in(name).status_code == 303
        return browser

    def run(self, *arguments, **options):
        return self.app.test_cli_runner().invoke(commands, arguments, **options)

    def close(self):
        self.rt.drain()
        self.rt.store.engine.dispose()


class Browser(Client):
    def __init__(self, app, address, headers):
        self.flask = app.test_client()
        self.flask.environ_base["REMOTE_ADDR"] = address
        self.headers = headers

    def open(self, method, path, headers=None, **options):
        headers = self.headers | (headers or {})
        return self.flask.open(path, method=method, headers=headers, **options)

    def submit(self, path, **fields):
        token = csrf_token_in(self.get("/sign-in", follow_redirects=True).text)
        return self.post(path, data=fields | {"csrf_token": token})

    def sign_in(self, name, password=PASSWORD):
        return self.submit("/sign-in", name=name, password=password)

    @property
    def is_signed_in(self):
        return self.get("/password").status_code == 200


@pytest.fixture
def make_standalone(database_url, tmp_path):
    """Those of one test share their data, as workers do. Keywords are settings."""
    defaults = {
        "ENVOY_DATABASE_URL": database_url,
        "ENVOY_DATA_DIR": tmp_path,
        "ENVOY_PLUGINS": "basics",
    }
    made = []

    def make(**config):
        made.append(Standalone(defaults | config))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def standalone(make_standalone):
    """With the user `admin`."""
    made = make_standalone()
    made.add_user("admin", "admin")
    return made

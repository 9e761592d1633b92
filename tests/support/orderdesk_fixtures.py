"""The example host, set up by its own `init` command and served from this process."""

import re
import shutil
import threading
from types import SimpleNamespace

import pytest
from werkzeug.serving import make_server

from examples.orderdesk import create_app
from tests.support import compiled


def _open(folder, monkeypatch):
    monkeypatch.setenv("ENVOY_DATA_DIR", str(folder))
    monkeypatch.setenv("ENVOY_PLUGINS", "basics")
    return create_app()


def _close(app):
    rt = app.extensions["envoy"]
    rt.drain()
    rt.store.engine.dispose()
    with app.app_context():
        rt.db.engine.dispose()


@pytest.fixture(scope="session")
def _new_orderdesk(tmp_path_factory):
    """The folder that `init` leaves, and the password that it prints."""
    folder = tmp_path_factory.mktemp("orderdesk")
    with pytest.MonkeyPatch.context() as monkeypatch:
        app = _open(folder, monkeypatch)
        result = app.test_cli_runner().invoke(args=["init"])
        _close(app)
    assert result.exit_code == 0, result.output
    (password,) = re.findall(r"^Password: (\S+)$", result.output, re.MULTILINE)
    return folder, password


@pytest.fixture
def orderdesk(_new_orderdesk, tmp_path, monkeypatch):
    folder, password = _new_orderdesk
    app = _open(shutil.copytree(folder, tmp_path, dirs_exist_ok=True), monkeypatch)
    compiled.share_statements(app.extensions["envoy"].store.engine)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    url = f"http://127.0.0.1:{server.port}"

    def sign_in(page, name="north-agent", path="/"):
        page.goto(url + path)
        page.get_by_label("Name").fill(name)
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(url + path)
        return page

    yield SimpleNamespace(app=app, url=url, password=password, sign_in=sign_in)
    server.shutdown()
    _close(app)

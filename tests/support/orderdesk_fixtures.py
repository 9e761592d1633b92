"""The example host, set up by its own `init` command and served from this process."""

import re
import threading
from types import SimpleNamespace

import pytest
from werkzeug.serving import make_server

from examples.orderdesk import create_app


@pytest.fixture
def orderdesk(tmp_path, monkeypatch):
    monkeypatch.setenv("ENVOY_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("ENVOY_PLUGINS", "basics")
    app = create_app()
    result = app.test_cli_runner().invoke(args=["init"])
    assert result.exit_code == 0, result.output
    (password,) = re.findall(r"^Password: (\S+)$", result.output, re.MULTILINE)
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
    rt = app.extensions["envoy"]
    rt.drain()
    rt.store.engine.dispose()
    with app.app_context():
        rt.db.engine.dispose()

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from envoy_flask.app import create_app, create_app_or_exit
from envoy_flask.db import schema
from envoy_flask.errors import SetupError
from envoy_flask.standalone import storage
from tests.support.programs import free_port


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ENVOY_PLUGINS", "basics")


def test_data_is_private_and_the_key_survives_a_restart(tmp_path):
    app = create_app()
    store = app.extensions["envoy"].store
    schema.upgrade(store)
    folder = tmp_path / "instance"
    assert app.config["ENVOY_DATA_DIR"] == str(folder)
    assert {"envoy.db", "secret_key"} <= {path.name for path in folder.iterdir()}
    assert not [path for path in [folder, *folder.iterdir()] if path.stat().st_mode & 0o077]
    assert create_app().secret_key == app.secret_key
    store.engine.dispose()


def test_workers_that_start_together_agree_on_the_key(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(storage.generated_key, [tmp_path] * 8))) == 1


@pytest.mark.parametrize(
    ("setting", "fix"),
    [
        ({}, "Run: envoy-flask upgrade"),
        ({"ENVOY_MAX_STEPS": "many"}, "ENVOY_MAX_STEPS is not valid"),
        ({"ENVOY_DATA_DIR": f"{__file__}/below"}, "Set ENVOY_DATA_DIR"),
        ({"ENVOY_DATABASE_URL": "postgres://u:hunter2@127.0.0.1:port/d"}, "Write it as"),
        ({"ENVOY_DATABASE_URL": "postgresql+nothing://u:hunter2@127.0.0.1/d"}, "Write it as"),
    ],
)
def test_mistake_in_the_set_up_is_one_line_with_its_fix(setting, fix, monkeypatch, capsys):
    for name, value in setting.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SystemExit):
        create_app_or_exit()
    (line,) = capsys.readouterr().err.splitlines()
    assert fix in line
    assert "hunter2" not in line


def test_missing_driver_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(SetupError, match=r"\[postgres\]"):
        create_app({"ENVOY_DATABASE_URL": "postgres://127.0.0.1/envoy"})


def test_app_starts_while_its_database_is_away_and_says_so(monkeypatch):
    monkeypatch.setenv("ENVOY_DATABASE_URL", f"postgres://envoy@127.0.0.1:{free_port()}/envoy")
    app = create_app_or_exit()
    for path in ["/healthz", "/sign-in"]:
        response = app.test_client().get(path)
        assert (response.status_code, "cannot be reached" in response.text) == (503, True)
    app.extensions["envoy"].drain()


def test_unknown_address_gets_envoys_own_error(standalone):
    browser = standalone.browser()
    page = browser.get("/nowhere")
    assert (page.status_code, "envoy.css" in page.text) == (404, True)
    assert "Content-Security-Policy" in page.headers
    assert browser.get("/api/nowhere").json["type"] == "not_found"
    assert browser.delete("/api/approvals").status_code == 405


def test_wrong_address_or_method_is_explained_in_envoys_words(standalone):
    client = standalone.app.test_client()
    assert "There is nothing at this address" in client.get("/no/such/page").text
    assert "does not take PUT requests" in client.put("/chats/any/stop").text


@pytest.mark.parametrize(
    "name", ["named.db", "{folder}/named.db", "file:{folder}/named.db?uri=true"]
)
def test_database_that_a_url_names_is_private_too(tmp_path, name):
    url = "sqlite:///" + name.format(folder=tmp_path)
    store = create_app({"ENVOY_DATABASE_URL": url}).extensions["envoy"].store
    schema.upgrade(store)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("named.db*")} == {0o600}
    store.engine.dispose()

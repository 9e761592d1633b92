"""Styles and scripts are kept by browsers, and never past a change."""

import re
import shutil

import pytest
from flask import request, session

from envoy_flask.blueprints import static


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A copy of the files, which Envoy now serves."""
    monkeypatch.setattr(static, "_FOLDER", shutil.copytree(static._FOLDER, tmp_path / "static"))
    return static._FOLDER


def address_of_busy(site):
    """Of a module that no page names, and only another module imports."""
    page = site.signed_in("agent").get("/approvals").text
    return re.search(r'src="([^"]+/)envoy\.js"', page)[1] + "busy.js"


def test_later_pages_fetch_no_file_again_though_the_cookie_changes(make_site, visit):
    site, fetched = make_site(), []

    @site.app.before_request
    def count():
        if request.endpoint != "envoy.static":
            session["pages"] = session.get("pages", 0) + 1
        elif session.get("user"):
            fetched.append(request.view_args["filename"])

    page = visit(site, "/approvals")
    page.goto(page.url + "?again")
    assert {"envoy.css", "envoy.js", "busy.js"} <= set(fetched)
    assert sorted(fetched) == sorted(set(fetched))


def test_an_upgrade_changes_the_address_and_no_version_is_kept_under_anothers(site, folder):
    client, old = site.app.test_client(), address_of_busy(site)
    before = (folder / "busy.js").read_text()
    (folder / "busy.js").write_text("// New")
    answer = client.get(old)
    assert (answer.text, answer.mimetype) == (before, "text/javascript")
    assert answer.headers["Cache-Control"] == "private, max-age=31536000, immutable"
    assert client.get(old, headers={"If-None-Match": answer.headers["ETag"]}).status_code == 304

    static._read_once.cache_clear()  # As a restart does.
    new = address_of_busy(site)
    assert new != old
    assert client.get(new).text == client.get(old).text == "// New"
    assert client.get(new).cache_control.immutable
    assert client.get(old).cache_control.no_store


def test_debug_mode_shows_an_edit_at_once(site, folder):
    site.app.debug = True
    old = address_of_busy(site)
    (folder / "busy.js").write_text("// New")
    assert address_of_busy(site) != old
    assert site.app.test_client().get(address_of_busy(site)).text == "// New"


@pytest.mark.parametrize("name", ["absent.js", "chat", "../__init__.py"])
def test_only_the_files_are_served(site, name):
    answer = site.app.test_client().get(address_of_busy(site).replace("busy.js", name))
    assert answer.status_code == 404
    assert answer.cache_control.no_store

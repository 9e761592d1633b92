"""A database that a release wrote opens, whole, and its chats go on."""

import json
import sqlite3
from contextlib import closing

import pytest

from envoy_flask.standalone import accounts, passwords
from tests.releases.record import FOLDER, PASSWORD, PROVIDER_KEY, open_site
from tests.support.desk import Desk
from tests.support.host import ApiClient, calls_of


def as_far_as(expected, found):
    """`found`, without the keys that a later release has added."""
    if isinstance(expected, dict) and isinstance(found, dict):
        return {key: as_far_as(expected[key], found[key]) for key in expected if key in found}
    if isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        return list(map(as_far_as, expected, found))
    return found


@pytest.mark.parametrize("dump", sorted(FOLDER.glob("*.sql")), ids=lambda dump: dump.stem)
def test_database_of_a_release_opens(dump, provider, tmp_path, request):
    with closing(sqlite3.connect(tmp_path / "envoy.db")) as database:
        database.executescript(dump.read_text())
    expected = json.loads(dump.with_suffix(".json").read_text())
    site = open_site(tmp_path / "envoy.db", provider, desk := Desk())
    request.addfinalizer(site.close)

    admin, api, chat = ApiClient(site, expected["headers"]), site.api(), expected["chat"]
    pages = {page: admin.get(page).json for page in expected["pages"]}
    assert as_far_as(expected["pages"], pages) == expected["pages"]
    assert as_far_as(chat, api.chat(chat["id"])) == chat
    assert "<strong>$600</strong>" in site.signed_in().get(f"/chats/{chat['id']}").text
    assert PROVIDER_KEY in str(site.rt.models.sources().providers["local"].credentials())
    account = accounts.get(site.rt.store, "sample")
    assert passwords.verify(site.rt, "sample", account, PASSWORD, "127.0.0.1")

    api.decide(calls_of(chat)[-1]["id"])
    assert api.wait(chat["id"], "idle")["messages"][-1]["text"] == "OK."
    assert desk.ran("refund") == [90]
    assert "Be brief and kind." in provider.requests[0].system
    assert "Grüße" in str(provider.requests[0].body)

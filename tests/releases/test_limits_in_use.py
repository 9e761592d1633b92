"""An upgrade keeps a rule's approver, and resets no hourly limit."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.releases.record import FOLDER, open_site
from tests.releases.test_releases import on_postgresql
from tests.support.desk import Desk
from tests.support.host import ApiClient, calls_of

USED_UP = """
UPDATE envoy_tool_use SET at = datetime('now') || '.000000';
UPDATE envoy_tool_limit SET calls_per_hour = 1;
UPDATE envoy_tool_rule SET approver = 'finance' WHERE tool = 'lookup';
"""


@pytest.mark.both_databases
def test_limit_that_was_reached_still_is(database, provider, tmp_path, request):
    path = tmp_path / "envoy.db"
    with closing(sqlite3.connect(path)) as file:
        file.executescript((FOLDER / "0.2.0.sql").read_text() + USED_UP)
    url = f"sqlite:///{path}"
    if database == "postgresql":
        url = on_postgresql(path, request.getfixturevalue("postgres").create_database())
    recorded = json.loads((FOLDER / "0.2.0.json").read_text())
    site = open_site(url, provider, desk := Desk())
    request.addfinalizer(site.close)

    admin, api, chat = ApiClient(site, recorded["headers"]), site.api(), recorded["chat"]
    assert admin.get("/api/rules/lookup").json["approver"] == "finance"
    api.decide(calls_of(chat)[-1]["id"])
    call = calls_of(api.wait(chat["id"], "idle"))[-1]
    assert (call["status"], desk.ran("refund")) == ("denied", [])
    assert "1 an hour" in str(call["result"])

"""A database that a release wrote opens, whole, and its chats go on."""

import json
import sqlite3
from contextlib import closing

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import Engine, MetaData, Table, create_engine, event, func, select

from envoy_flask.db import schema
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


def on_postgresql(path, url):
    """The same rows, in the tables that the release's own migrations make there."""
    old, new, tables = create_engine(f"sqlite:///{path}"), create_engine(url), MetaData()
    tables.reflect(old)
    with old.connect() as source, new.begin() as target:
        config = Config()
        config.set_main_option("script_location", str(schema.MIGRATIONS))
        config.attributes["connection"] = target
        versions = tables.tables[schema.VERSION_TABLE]
        command.upgrade(config, source.scalar(select(versions)))
        for table in (table for table in tables.sorted_tables if table is not versions):
            if rows := source.execute(select(table)).mappings().all():
                # With PostgreSQL's own types, since SQLite's INTEGER is wider.
                there = Table(table.name, MetaData(), autoload_with=target)
                target.execute(there.delete())
                target.execute(there.insert(), rows)
                if isinstance(rows[0].get("id"), int):
                    sequence = func.pg_get_serial_sequence(table.name, "id")
                    target.execute(select(func.setval(sequence, func.max(table.c.id))))
    old.dispose()
    new.dispose()
    return url


@pytest.fixture
def foreign_keys():
    """Enforced on SQLite, as many hosts have it."""

    def enforce(connection, _):
        if isinstance(connection, sqlite3.Connection):
            connection.execute("PRAGMA foreign_keys = ON")

    event.listen(Engine, "connect", enforce)
    yield
    event.remove(Engine, "connect", enforce)


@pytest.mark.both_databases
@pytest.mark.usefixtures("foreign_keys")
@pytest.mark.parametrize("dump", sorted(FOLDER.glob("*.sql")), ids=lambda dump: dump.stem)
def test_database_of_a_release_opens(dump, database, provider, tmp_path, request):
    with closing(sqlite3.connect(tmp_path / "envoy.db")) as file:
        file.executescript(dump.read_text())
    url = f"sqlite:///{tmp_path / 'envoy.db'}"
    if database == "postgresql":
        url = on_postgresql(
            tmp_path / "envoy.db", request.getfixturevalue("postgres").create_database()
        )
    expected = json.loads(dump.with_suffix(".json").read_text())
    site = open_site(url, provider, desk := Desk())
    request.addfinalizer(site.close)

    admin, api, chat = ApiClient(site, expected["headers"]), site.api(), expected["chat"]
    pages = {page: admin.get(page).json for page in expected["pages"]}
    # The upgrade switches these on, whatever the release had stored.
    protections = ("two_people", "untrusted_attachments", "untrusted_web_search")
    expected["pages"]["/api/settings"] |= dict.fromkeys(protections, True)
    assert as_far_as(expected["pages"], pages) == expected["pages"]
    assert as_far_as(chat, api.chat(chat["id"])) == chat
    assert "<strong>$600</strong>" in site.signed_in().get(f"/chats/{chat['id']}").text
    assert PROVIDER_KEY in str(site.rt.models.sources().providers["local"].own_headers())
    account = accounts.get(site.rt.store, "sample")
    assert passwords.verify(site.rt, "sample", account, PASSWORD, "127.0.0.1")

    api.decide(calls_of(chat)[-1]["id"])
    assert api.wait(chat["id"], "idle")["messages"][-1]["text"] == "OK."
    assert desk.ran("refund") == [90]
    assert "Be brief and kind." in provider.requests[0].system
    assert "Grüße" in str(provider.requests[0].body)

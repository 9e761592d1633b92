import sqlite3
from contextlib import closing

import pytest

from envoy_flask.db.tables.chat import Chat, Message
from tests.releases.record import FOLDER, open_site
from tests.releases.test_releases import on_postgresql
from tests.support.accounting import rows_of
from tests.support.desk import Desk

COPY = """
CREATE TEMP TABLE message AS SELECT * FROM envoy_message ORDER BY id LIMIT 1;
CREATE TEMP TABLE chat AS SELECT * FROM envoy_chat WHERE id = (SELECT chat_id FROM message);
UPDATE chat SET id = 'copy', user_id = 'colleague', state = 'idle';
UPDATE message SET id = 1000, chat_id = 'copy', is_copy = 1;
INSERT INTO envoy_chat SELECT * FROM chat;
INSERT INTO envoy_message SELECT * FROM message;
"""


@pytest.mark.both_databases
def test_upgrade_finds_whose_words_an_earlier_copy_holds(database, provider, tmp_path, request):
    path = tmp_path / "envoy.db"
    with closing(sqlite3.connect(path)) as file:
        file.executescript((FOLDER / "0.2.0.sql").read_text() + COPY)
    url = f"sqlite:///{path}"
    if database == "postgresql":
        url = on_postgresql(path, request.getfixturevalue("postgres").create_database())
    site = open_site(url, provider, Desk())
    request.addfinalizer(site.close)

    messages, chats = rows_of(site.rt.store, Message), rows_of(site.rt.store, Chat)
    assert {each.id: each.copied_from for each in messages if each.copied_from} == {1000: "agent"}
    assert {each.id: each.titled_by for each in chats if each.titled_by} == {"copy": "agent"}

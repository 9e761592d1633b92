import subprocess
import sys

from sqlalchemy import event

from envoy_flask.db import core_rows
from envoy_flask.db.tables.chat import Chat

FIRST_THING = """
from envoy_flask.db import core_rows
from envoy_flask.db.tables.token import Token

print(core_rows.loaded(Token, [each.name for each in Token.__table__.columns]).user_id)
"""


def test_row_is_loaded_in_a_process_that_has_made_no_query():
    assert subprocess.check_output([sys.executable, "-c", FIRST_THING], text=True) == "user_id\n"


def test_update_stores_only_what_differs(site):
    chat_id, statements = site.api().new_chat(), []
    with site.rt.store.write() as session:
        connection = session.connection()
        chat = core_rows.find_row(connection, Chat, chat_id)
        event.listen(connection, "before_cursor_execute", lambda *told: statements.append(told[2]))
        chat.state, chat.plugin_state = chat.state, dict(chat.plugin_state)
        core_rows.update(connection, chat)
        assert not statements

        chat.toolset = None
        core_rows.update(connection, chat)
        assert len(statements) == 1
        assert core_rows.find_row(connection, Chat, chat_id).toolset is None

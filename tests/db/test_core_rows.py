import subprocess
import sys

FIRST_THING = """
from envoy_flask.db import core_rows
from envoy_flask.db.tables.token import Token

print(core_rows.loaded(Token, [each.name for each in Token.__table__.columns]).user_id)
"""


def test_row_is_loaded_in_a_process_that_has_made_no_query():
    assert subprocess.check_output([sys.executable, "-c", FIRST_THING], text=True) == "user_id\n"

"""Makes a database with users, and prints a token for each. It runs on any version of Envoy."""

import os
import sys

from sqlalchemy import create_engine

from envoy_flask.db import schema
from envoy_flask.db.store import Store
from envoy_flask.db.tables.account import Account
from envoy_flask.db.tables.token import issue_token

store = Store(create_engine(os.environ["ENVOY_DATABASE_URL"]))
schema.upgrade(store)
with store.write() as session:
    names = [f"user-{number}" for number in range(int(sys.argv[1]))]
    session.add_all(Account(id=n, name=n, password_hash="", roles=["admin"]) for n in names)
    print(*(issue_token(session, name, "bench") for name in names))

"""Envoy's own migrations, and its tables' absence from a host's."""

from contextlib import suppress

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from flask import Flask
from flask_migrate import Migrate
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import create_engine, inspect, text

from envoy_flask.db import schema
from envoy_flask.db.store import Store
from envoy_flask.db.tables.token import issue_token
from envoy_flask.extension import Envoy
from tests.support.forks import Fork
from tests.support.servers import environment

# Each waits for the other on the very threshold of the upgrade, so that the two overlap.
TWIN = """
import os, pathlib
from envoy_flask.app import create_app
from envoy_flask.db import schema
from tests.support.waiting import until

def together(store, upgrade=schema.upgrade):
    pathlib.Path(f"{os.getpid()}.ready").touch()
    until(lambda: len(list(pathlib.Path().glob("*.ready"))) == 2, "the twin")
    return upgrade(store)

schema.upgrade = together
"""


@pytest.mark.both_databases
def test_migrations_make_the_tables_that_the_models_describe(site):
    with site.rt.store.engine.connect() as connection:
        options = {"version_table": schema.VERSION_TABLE, "compare_server_default": True}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, schema.metadata()) == []
    assert all(name.startswith("envoy_") for name in schema.metadata().tables)


@pytest.mark.both_databases
def test_upgrade_started_twice_at_once_succeeds_twice(database, request, tmp_path):
    url = f"sqlite:///{tmp_path}/new.db"
    if database == "postgresql":
        url = request.getfixturevalue("postgres").create_database()
    (tmp_path / "twin.py").write_text(TWIN)
    command = ["flask", "--app", "twin.py", "envoy", "upgrade"]
    env = environment(tmp_path, {"ENVOY_DATABASE_URL": url})
    logs = [tmp_path / "one.log", tmp_path / "other.log"]
    twins = [Fork(command, cwd=tmp_path, env=env, log=log) for log in logs]
    assert [twin.wait(90) for twin in twins] == [0, 0], [log.read_text() for log in logs]
    assert len(list(tmp_path.glob("*.ready"))) == 2
    assert all(log.read_text().endswith("The database is up to date.\n") for log in logs)
    store = Store(create_engine(url))
    schema.check(store, "")
    store.engine.dispose()


def test_tables_follow_the_schema_that_the_host_translates_to(postgres):
    options = {"schema_translate_map": {None: "Tenant One"}, "isolation_level": "AUTOCOMMIT"}
    store = Store(create_engine(postgres.create_database(), execution_options=options))
    with store.write() as session:
        session.execute(text('CREATE SCHEMA "Tenant One"'))
    schema.upgrade(store)
    schema.upgrade(store)
    schema.check(store, "")
    with store.write() as session:
        issue_token(session, "agent", "kept")
    with suppress(LookupError), store.write() as session:
        issue_token(session, "agent", "rolled back")
        session.flush()
        raise LookupError
    with store.read() as session:
        assert inspect(session.connection()).get_table_names("public") == []
        assert session.scalars(text('SELECT label FROM "Tenant One".envoy_token')).all() == ["kept"]
    store.engine.dispose()


def test_database_of_a_newer_envoy_is_left_alone(make_standalone):
    app = make_standalone()
    with app.rt.store.write() as session:
        session.execute(text(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'"))
    result = app.run("upgrade")
    assert (result.exit_code, "newer Envoy" in result.stderr) == (1, True)


# The env.py that Flask-Migrate writes for the host is what calls it.
@pytest.mark.filterwarnings("ignore:'get_engine' is deprecated")
@pytest.mark.parametrize("envoy_first", [True, False])
def test_hosts_migration_leaves_envoys_tables_alone(
    envoy_first, database_url, tmp_path, monkeypatch
):
    # The host's env.py would replace the logging of every later test.
    monkeypatch.setattr("logging.config.fileConfig", lambda *_, **__: None)
    app = Flask("host")
    app.config.update(SQLALCHEMY_DATABASE_URI=database_url, ENVOY_PLUGINS=())
    db = SQLAlchemy(app)
    db.Table("invoice", db.Column("id", db.Integer, primary_key=True))
    folder = tmp_path / "migrations"
    set_ups = [
        lambda: Envoy(app, db),
        lambda: Migrate(app, db, str(folder), include_name=lambda name, *_: name != "kept"),
    ]
    for set_up in set_ups if envoy_first else reversed(set_ups):
        set_up()
    with app.extensions["envoy"].store.write() as session:
        session.execute(text("CREATE TABLE kept (id INTEGER)"))
        session.execute(text("CREATE TABLE obsolete (id INTEGER)"))

    for command in ["init", "migrate"]:
        result = app.test_cli_runner().invoke(args=["db", command])
        assert result.exit_code == 0, result.output
    (script,) = [path.read_text() for path in folder.glob("versions/*.py")]
    assert "create_table('invoice'" in script
    assert "drop_table('obsolete')" in script
    assert "envoy_" not in script
    assert "kept" not in script

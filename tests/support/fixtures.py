"""A database, a provider server and a host for each test."""

import gc
import importlib
import os
import sqlite3
from datetime import timedelta
from functools import partial

import pytest
from sqlalchemy import Pool, create_engine, event, insert
from werkzeug.security import generate_password_hash

from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.periodic import PeriodicTask
from envoy_flask.standalone import passwords
from envoy_flask.testing.databases import migrated, sqlite_at
from envoy_flask.usage import charging
from tests.support import compiled
from tests.support.host import MODEL, Site
from tests.support.postgres import Postgres
from tests.support.provider_server import ProviderServer


def pytest_configure(config):
    compiled.share_between_apps()
    # A real hash is slow by design.
    passwords.generate_password_hash = partial(generate_password_hash, method="scrypt:256:8:1")
    config.addinivalue_line("markers", "both_databases: run on PostgreSQL as well as SQLite")
    config.addinivalue_line("markers", "sqlite_only: about SQLite itself, so never on PostgreSQL")
    config.addinivalue_line("markers", "postgresql_only: about its locks, so never on SQLite")


def pytest_generate_tests(metafunc):
    if "database" in metafunc.fixturenames:
        kinds = ["sqlite"]
        chosen = os.environ.get("ENVOY_TEST_DATABASE")
        if metafunc.definition.get_closest_marker("postgresql_only"):
            kinds = ["postgresql"]
        elif chosen and not metafunc.definition.get_closest_marker("sqlite_only"):
            kinds = [chosen]
        elif metafunc.definition.get_closest_marker("both_databases"):
            kinds = ["sqlite", "postgresql"]
        metafunc.parametrize("database", kinds)


@event.listens_for(Pool, "connect")
def _skip_waiting_for_the_disk(connection, _):
    # Only a power cut could tell the difference. The tests' PostgreSQL runs the same way.
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA synchronous = OFF")


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.close()


@pytest.fixture(scope="session")
def postgres_template(postgres):
    return _with_chores_done(migrated(postgres.create_database()))


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "envoy.db"
    _with_chores_done(sqlite_at(path))
    return path.read_bytes()


def _with_chores_done(url):
    """Or each site would begin by tidying its empty database, at the cost of a whole turn."""
    rows = [{"name": name, "due_at": utc_now() + timedelta(1)} for name in ("retention", "tidy")]
    engine = create_engine(url)
    with engine.begin() as connection:
        connection.execute(insert(PeriodicTask), rows)
    engine.dispose()
    return url


@pytest.fixture
def database_url(database, request, tmp_path):
    """A database with Envoy's tables, no data, and no retention or tidying due."""
    if database == "sqlite":
        (path := tmp_path / "envoy.db").write_bytes(request.getfixturevalue("sqlite_template"))
        yield f"sqlite:///{path}"
        return
    server = request.getfixturevalue("postgres")
    yield (url := server.create_database(like=request.getfixturevalue("postgres_template")))
    server.drop_database(url)


@pytest.fixture(scope="session")
def _warm_imports():
    """Slow on a busy machine, so not inside the first test's wait for a reply."""
    importlib.import_module("anthropic")
    charging.warm_up()
    # Or each full collection would walk through all that has been imported.
    gc.freeze()


@pytest.fixture
def provider(_warm_imports):
    with ProviderServer() as server:
        yield server
    assert not server.refusals, "A real provider would have refused a request"


@pytest.fixture
def make_site(database_url, provider, tmp_path):
    """Each site made in one test shares its database, as worker processes do."""
    sites = []

    def make(*tools, config=None, **options):
        settings = provider.env | {
            "ENVOY_MODELS": MODEL,
            "ENVOY_DATA_DIR": tmp_path,
            "ENVOY_PLUGINS": ["basics"],
            "ENVOY_DRAIN_SECONDS": 5,
        }
        sites.append(Site(database_url, settings | (config or {}), tools, **options))
        return sites[-1]

    yield make
    for site in sites:
        site.close()


@pytest.fixture
def site(make_site):
    return make_site()

"""gunicorn for tests: one that they share, and others on demand."""

from contextlib import ExitStack

import pytest

from tests.support.provider_server import ProviderServer
from tests.support.servers import Server


@pytest.fixture(scope="session")
def _shared_server(tmp_path_factory):
    with ProviderServer() as provider:
        env = provider.env | {"ENVOY_PLUGINS": "basics,shop"}
        with Server(tmp_path_factory.mktemp("server"), env=env, workers=2) as server:
            server.provider = provider
            server.add_user("admin", "admin")
            yield server


@pytest.fixture
def server(_shared_server):
    """The standalone app with two workers, the shop, the user `admin`, and `.provider`.

    Its database lasts the whole run, so use names of your own and undo what binds everyone.
    Choose a new chat's toolset: the one that the page suggests depends on what other tests made.
    """
    _shared_server.provider.reset()
    yield _shared_server
    assert not _shared_server.provider.refusals, "A real provider would have refused a request"


@pytest.fixture
def make_server(tmp_path, provider):
    """Takes what `Server` does. Those of one test share their data and the `provider` fixture."""
    with ExitStack() as servers:

        def make(app="wsgi:app", *, env=None, **options):
            server = Server(tmp_path, app, env=provider.env | (env or {}), **options)
            return servers.enter_context(server)

        yield make

"""Redis, and an installation that is scaled out."""

import pytest

from envoy_flask.db.tables.process import living
from scripts.services import Redis, ServiceError
from tests.support.processes import LIGHT_MODEL, WORKER, Child, Till
from tests.support.programs import absent
from tests.support.servers import ROOT, environment
from tests.support.waiting import until


@pytest.fixture
def till(tmp_path, make_site):
    # Asking for make_site has this torn down first, so that no site waits for a held tool.
    till = Till(tmp_path)
    yield till
    till.release()


@pytest.fixture
def redis(tmp_path):
    try:
        server = Redis(tmp_path / "redis")
    except ServiceError as error:
        absent(str(error))
    with server:
        yield server


@pytest.fixture
def scaled(redis, make_site, till, database_url, provider, tmp_path):
    """Needs PostgreSQL, which the tests in tests/jobs/scaled get."""
    installation = Scaled(make_site, till, tmp_path, LIGHT_MODEL | {"ENVOY_REDIS_URL": redis.url})
    installation.env = provider.env | {"ENVOY_DATABASE_URL": database_url}
    yield installation
    for child in installation.children:
        child.kill()


class Scaled:
    def __init__(self, make_site, till, folder, config):
        self._make_site, self._till, self._folder, self.config = make_site, till, folder, config
        self.env = {}
        self.children = []

    def web(self, config=None, **options):
        site = self._make_site(*self._till.tools(), config=self.config | (config or {}), **options)
        site.rt.start()
        return site

    def sweeper(self):
        """A worker in this process that gets no message from Celery."""
        site = self._make_site(*self._till.tools(), config=self.config)
        site.rt.heartbeat.role = "worker"
        site.rt.start()
        return site

    def spawn(self, command, env=None, cold=False):
        merged = environment(self._folder, self.env | self.config | (env or {}))
        log = self._folder / f"child-{len(self.children)}.log"
        self.children.append(Child(command, merged, ROOT, log, cold))
        return self.children[-1]

    def worker(self, store, command=WORKER, env=None, cold=False):
        """A real worker, once it has reported itself. A `Fork`, unless `cold`."""
        before = workers_in(store)
        child = self.spawn(command, env, cold)

        def has_reported():
            assert child.process.poll() is None, child.log
            return workers_in(store) - before

        until(has_reported, lambda: f"the worker to start:\n{child.log}", timeout=90)
        return child


def workers_in(store):
    with store.read() as session:
        return {process.pid for process in living(session) if process.role == "worker"}

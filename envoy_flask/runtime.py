"""One application's Envoy: its settings, its parts, and the life of its threads."""

import atexit
import os
import threading
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from flask import Flask
from flask_sqlalchemy import SQLAlchemy

from envoy_flask.catalog import Catalog
from envoy_flask.catalog.providers.offered import OfferedModels
from envoy_flask.config import Settings, lookup
from envoy_flask.db import schema
from envoy_flask.db.store import Store
from envoy_flask.errors import SetupError
from envoy_flask.host.callbacks import Host
from envoy_flask.host.people import People
from envoy_flask.jobs.runner import Runner
from envoy_flask.live.bus import Bus
from envoy_flask.live.drafts import Drafts
from envoy_flask.live.following import Followers
from envoy_flask.live.hub import Hub
from envoy_flask.plugins.registry import Registry


class Runtime:
    bus: Bus
    runner: Runner

    def __init__(
        self,
        app: Flask,
        db: SQLAlchemy,
        host: Host,
        *,
        url_prefix: str,
        tools: Sequence[Any],
        toolsets: Sequence[Any],
        providers: Sequence[Any],
        celery: Any = None,
    ) -> None:
        self.app = app
        self.db = db
        self.host = host
        self.url_prefix = url_prefix
        self.celery = celery
        self.standalone = False
        self.settings = Settings.load(app.config)
        with app.app_context():
            self.store = Store(db.engine)
        self.people = People(host, self.store)
        installed = True if self.settings.plugins is None else self.settings.plugins
        self.registry = Registry(app, tools, toolsets, providers, installed)
        self.catalog = Catalog(self)
        self.models = OfferedModels(self)
        self.drafts: Drafts = {}
        if self.settings.redis_url:
            self._scale_out()
        else:
            self.bus = Bus()
            self.runner = Runner(self)
        self.hub = Hub(self)
        self.followers = Followers(self)
        self._schema_is_current = False
        self._started_in: int | None = None
        self._starting = threading.Lock()

    def _scale_out(self) -> None:
        if self.store.is_sqlite:
            raise SetupError(
                "ENVOY_REDIS_URL needs PostgreSQL, and the database is SQLite. Unset it, or set "
                "ENVOY_DATABASE_URL (in a host, SQLALCHEMY_DATABASE_URI) to a postgresql:// URL."
            )
        if not all(map(find_spec, ("celery", "redis"))):
            raise SetupError(
                "ENVOY_REDIS_URL needs Celery and redis. Run: pip install 'envoy-flask[redis]'"
            )
        from envoy_flask.jobs.scaled.bus import RedisBus
        from envoy_flask.jobs.scaled.installation import Installation
        from envoy_flask.jobs.scaled.runner import CeleryRunner

        installation = Installation(self)
        self.bus = RedisBus(self, installation)
        self.runner = CeleryRunner(self, installation)

    @property
    def command(self) -> str:
        """How the command line is reached here, for messages that name a fix."""
        return "envoy-flask" if self.standalone else "flask envoy"

    @property
    def secret_keys(self) -> list[str | bytes]:
        """The key in use, then those that it replaced."""
        current = self.settings.secret_key or self.app.secret_key
        if not current:
            raise SetupError("There is no secret key. Set SECRET_KEY in the app's config.")
        fallbacks = self.app.config.get("SECRET_KEY_FALLBACKS") or ()
        return [current, *self.settings.old_secret_keys, *fallbacks]

    def setting(self, key: str) -> Any:
        return lookup(self.app.config, key)

    def link(self, path: str) -> str:
        """A page's address for use outside a request: whole if `ENVOY_PUBLIC_URL` is set."""
        return (self.settings.public_url or self.url_prefix) + path

    def check_schema(self) -> None:
        """Raise `SetupError` until the database has been upgraded."""
        if not self._schema_is_current:
            schema.check(self.store, f"{self.command} upgrade")
            self._schema_is_current = True

    def start(self) -> None:
        """Start this process's threads, once. Threads do not survive a fork, so not at import."""
        if self._started_in == os.getpid():
            return
        with self._starting:
            if self._started_in != os.getpid():
                self.bus.start()
                self.runner.start()
                self._started_in = os.getpid()
                atexit.register(self.drain)

    def drain(self) -> None:
        """Take no new work, hand steps over, and wait for the calls that are running."""
        atexit.unregister(self.drain)
        self.hub.close()
        self.runner.drain()
        self.bus.close()

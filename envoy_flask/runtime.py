"""One application's Envoy: its settings, its parts, and the life of its threads."""

import atexit
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from typing import Any

from flask import Flask

from envoy_flask.audit import delivery, notices, retention, webhooks
from envoy_flask.audit.sealing import Sealer
from envoy_flask.calls import direct, lapses, pausing, undoing
from envoy_flask.calls.reconsidering import Lines, reconsider
from envoy_flask.calls.recovery import fail_unstarted, recover_call
from envoy_flask.calls.running import run_call
from envoy_flask.calls.services import CallServices
from envoy_flask.calls.verifying import verify_call
from envoy_flask.catalog import Catalog
from envoy_flask.catalog.providers.sources import Environment
from envoy_flask.chats import automations
from envoy_flask.chats.services import ChatServices
from envoy_flask.chats.step import recover_step, run_step
from envoy_flask.chats.turns import ChatTransaction
from envoy_flask.config import Settings
from envoy_flask.db import schema
from envoy_flask.db.disk import Disk
from envoy_flask.db.encryption import Keyring
from envoy_flask.db.store import OUTAGES, Store
from envoy_flask.db.tables.call import Call
from envoy_flask.db.transactions import Transaction, Transactions
from envoy_flask.errors import SetupError
from envoy_flask.evals.attempts import recover_attempt, run_attempt
from envoy_flask.events import Event
from envoy_flask.host.callbacks import Host
from envoy_flask.host.database import HostDatabase
from envoy_flask.host.people import People
from envoy_flask.jobs.fairness import Turnstiles
from envoy_flask.jobs.heartbeat import Heartbeat
from envoy_flask.jobs.job import Handler, Job
from envoy_flask.jobs.observers import Observers
from envoy_flask.jobs.runner import Runner
from envoy_flask.live.bus import Bus
from envoy_flask.live.drafts import Drafts
from envoy_flask.live.following import TurnReaders
from envoy_flask.live.hub import Hub
from envoy_flask.live.viewers import Viewers
from envoy_flask.plugins.registry import Registry
from envoy_flask.usage.rate_limits import MinuteCounter
from envoy_flask.usage.tally import Tally


class Runtime:
    bus: Bus
    runner: Runner

    def __init__(
        self,
        app: Flask,
        db: HostDatabase,
        host: Host,
        *,
        url_prefix: str,
        tools: Sequence[Any],
        toolsets: Sequence[Any],
        providers: Sequence[Any],
        celery: Any = None,
        on_event: Callable[[Event], object] | None = None,
    ) -> None:
        self.app = app
        self.db = db
        self.host = host
        self.url_prefix = url_prefix
        self.celery = celery
        self.standalone = False
        self.settings = Settings.load(app.config)
        self.store = Store(db.engine, self.settings.database_timeout)
        self.store.secret_keys = lambda: self.secret_keys
        self.disk = Disk(self.store)
        self.people = People(host, self.store)
        installed = True if self.settings.plugins is None else self.settings.plugins
        self.registry = Registry(app, tools, toolsets, providers, installed, on_event)
        environment = Environment(self.settings.models, app.config, self.keyring)
        self.catalog = Catalog(self.store, self.registry, environment)
        self.models = self.catalog.models
        self.drafts: Drafts = {}
        self.heartbeat = Heartbeat(self.settings, self.store, self.keyring)
        if self.settings.redis_url:
            self._scale_out(self.settings.redis_url)
        else:
            self.bus = Bus()
            self.runner = Runner(*self._runner_parts())
        self.hub = Hub(
            app, self.store, self.bus, self.drafts, self.settings.max_sockets, self._is_paused
        )
        self.turn_readers = TurnReaders(self.store, self.bus, self.drafts, self.link)
        self.bus.shown_chats = lambda: self.hub.chat_ids() | self.turn_readers.chat_ids()
        self.viewers = Viewers(self.store, host)
        self.tally = Tally(self.store)
        self.calls = CallServices(
            app,
            db,
            self.settings,
            self.store,
            host,
            self.people,
            self.catalog,
            self.runner.leases,
            Transactions(
                self.store,
                self.settings,
                self.link,
                webhooks.enqueue,
                self.runner.observers.exist,
                self._pass_on,
            ),
            lambda job: self.runner.dispatch(job),
            lambda job, run: self.runner.offer(job, run),
            self.keyring,
            self.settings.public_url and self.settings.public_url.removesuffix(url_prefix),
            progress_listeners=[],
            kinds={"": ChatTransaction, direct.PREFIX: direct.DirectTransaction},
            direct_calls=MinuteCounter(),
            turnstiles=Turnstiles(self.settings.database_timeout),
        )
        self.chats = ChatServices(
            **vars(self.calls), drafts=self.drafts, runner=self.runner, tally=self.tally
        )
        self._lines = Lines(self.calls)
        self.store.rule_listeners.append(partial(reconsider, self.calls))
        self.runner.handlers.update(
            step=Handler(partial(run_step, self.chats), partial(recover_step, self.chats)),
            call=Handler(
                partial(run_call, self.calls),
                partial(recover_call, self.calls),
                partial(fail_unstarted, self.calls),
            ),
            verify=Handler(partial(verify_call, self.calls)),
            replay=Handler(partial(run_attempt, self.chats), partial(recover_attempt, self.chats)),
        )
        sealer = Sealer(self.store)
        self.runner.upkeep += [
            self._upkeep,
            sealer.seal,
            sealer.check_daily,
            partial(lapses.run, self.calls),
            partial(undoing.pass_on_news, self.calls),
            partial(automations.run_due, self.chats),
            self.tally.save,
            self._lines.catch_up,
        ]
        self._is_cold = True
        self._schema_is_current = False
        self._started_in: int | None = None
        self._starting = threading.Lock()

    def _scale_out(self, url: str) -> None:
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
        from envoy_flask.jobs.scaled.runner import TASK, CeleryRunner
        from envoy_flask.jobs.scaled.worker import WorkerSignals

        installation = Installation(url, self.store)
        self.bus = RedisBus(installation, self.drafts, self.heartbeat)
        self.runner = runner = CeleryRunner(installation, self.celery, *self._runner_parts())
        self._signals = WorkerSignals(runner.celery, TASK, self.heartbeat, self.start, self.drain)

    def _runner_parts(self) -> tuple[Any, ...]:
        observers = Observers(self.catalog)
        return self.settings, self.store, self.bus, self.heartbeat, observers, self.check_schema

    def _is_paused(self, call: Call) -> bool:
        return pausing.holding(self.calls, call) is not None

    def _pass_on(self, tx: Transaction) -> None:
        for row in tx.queued:
            job = Job.of(row, tx.caller)
            if self.runner.dispatch(job) and job.kind == "step":
                # The step's claim will publish a hint, so pages draw both changes in one frame.
                tx.hints.discard(("chat", job.caller_id))
        for topic, key in tx.hints:
            self.bus.publish(topic, key)
        self.runner.observers.tell(tx.events)
        for undone in filter(None, {call.undoes for call in tx.moved}):
            # What has been committed must not seem to have failed. Upkeep tries again.
            with suppress(*OUTAGES):
                undoing.pass_on_news(self.calls, undone)
        self._lines.note(tx)

    def _upkeep(self) -> None:
        with self.app.app_context():
            if self._is_cold and self.heartbeat.role != "web":
                self._is_cold = False
                self.models.warm_up()
            notices.gather(self.calls)
            delivery.deliver_due(self.calls)
            retention.run(self.chats)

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

    def keyring(self) -> Keyring:
        return Keyring(self.secret_keys)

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
        self.viewers.close()
        self.runner.drain()
        self.bus.close()

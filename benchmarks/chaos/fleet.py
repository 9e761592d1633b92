"""The processes and services of one run. Nothing else is ever signalled."""

import multiprocessing
import os
import secrets
import signal
import socket
from contextlib import ExitStack, suppress
from pathlib import Path

from sqlalchemy import create_engine, make_url

from benchmarks.chaos import launching
from envoy_flask.config import Settings
from envoy_flask.db import schema
from envoy_flask.db.store import Store
from scripts.services import Postgres, Redis
from scripts.tcp_proxy import TcpProxy

LEASE_SECONDS = 2
MODES = ("embedded-sqlite", "embedded-postgresql", "scaled")

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload([launching.__name__, launching.PRELOADED])


class Member:
    """A gunicorn or a worker, with a process group of its own."""

    def __init__(self, name: str, log: Path, serves: bool) -> None:
        self.name, self._log = name, log
        # Held here, so that the port stays ours while its server is dead.
        self._listener = socket.create_server(("127.0.0.1", 0)) if serves else None
        self.url = self._listener and f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.start()

    @property
    def group(self) -> int:
        assert self.process.pid
        return self.process.pid

    def start(self) -> None:
        process = _forks.Process(target=launching.run, args=(self._log, self._listener))
        process.start()
        self.process = process

    def signal(self, number: signal.Signals) -> None:
        if self.process.is_alive():
            # One that has only just been forked has no group yet.
            for send in (os.kill, os.killpg):
                with suppress(ProcessLookupError):
                    send(self.group, number)

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        self.process.join()


class Fleet:
    """A process can have only one, since the app that its members share is built once."""

    def __init__(self, mode: str, folder: Path, sabotaged: bool, running: ExitStack) -> None:
        self.postgres = self.redis = self.network = None
        env = {
            "ENVOY_DATA_DIR": str(folder),
            "ENVOY_DATABASE_URL": f"sqlite:///{folder}/envoy.db",
            "ENVOY_SECRET_KEY": secrets.token_hex(32),
            "ENVOY_LEASE_SECONDS": str(LEASE_SECONDS),
            "ENVOY_DRAIN_SECONDS": "10",
            # Less than an agent's patience, so that it learns of a call that waits for approval.
            "ENVOY_AGENT_WAIT_SECONDS": "1.5",
            "CHAOS_SABOTAGE": "yes" if sabotaged else "",
        }
        if mode != "embedded-sqlite":
            self.postgres = running.enter_context(Postgres(folder / "postgres"))
            env["ENVOY_DATABASE_URL"] = self.postgres.url
        if mode == "scaled":
            self.redis = running.enter_context(Redis(folder / "redis"))
            env["ENVOY_REDIS_URL"] = self.redis.url
        url = Settings.load(env).database_url or ""
        self.store = Store(create_engine(url, pool_pre_ping=True))
        running.callback(self.store.engine.dispose)
        schema.upgrade(self.store)
        if self.postgres:
            direct = make_url(url)
            self.network = running.enter_context(TcpProxy(direct.port or 0))
            env["ENVOY_DATABASE_URL"] = direct.set(port=self.network.port).render_as_string(False)
        os.environ.update(env)

        roles = ["web", "web", "worker", "worker", "worker"] if self.redis else ["web"] * 3
        self.members: list[Member] = []
        for role in roles:
            self.members.append(Member(role, folder / "log", serves=role == "web"))
            running.callback(self.members[-1].kill)
        self.urls = [member.url for member in self.members if member.url]

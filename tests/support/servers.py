"""Real gunicorn on loopback, and an HTTP client for it.

with Server(tmp_path, env=provider.env, workers=2) as server:
    server.add_user("agent", "support")
    chat = server.api("agent").ask("Hello", toolset="basics")
"""

import os
import re
import signal
import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import httpx2
import psutil
from sqlalchemy import create_engine
from websockets.sync.client import connect

from envoy_flask.db import schema
from envoy_flask.db.store import Store
from envoy_flask.db.tables.token import issue_token
from envoy_flask.standalone import accounts
from envoy_flask.testing.databases import sqlite_at
from tests.support import forks
from tests.support.host import MODEL, Client
from tests.support.programs import free_port
from tests.support.waiting import until

ROOT = Path(__file__).parent.parent.parent
PASSWORD = "a password for tests"


class Server:
    """`app` is any `module:app` of the checkout, and `prefix` where it mounts Envoy.

    The app gets its database, already upgraded, as ENVOY_DATABASE_URL. In `env`, None unsets.
    It is a `Fork`, unless `cold` asks for a new interpreter.
    """

    def __init__(
        self,
        folder,
        app="wsgi:app",
        *,
        env=None,
        workers=1,
        args=(),
        database_url=None,
        prefix="",
        cold=False,
    ):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.database_url = database_url or f"sqlite:///{self.folder / 'envoy.db'}"
        self.port = free_port()
        self.origin = f"http://127.0.0.1:{self.port}"
        self.url = self.origin + prefix
        self.workers = workers
        self.cold = cold
        self.command = [sys.executable, "-m", "gunicorn", app, "--workers", str(workers)]
        self.command += ["--bind", f"127.0.0.1:{self.port}", *args]
        self.env = environment(self.folder, {"ENVOY_DATABASE_URL": self.database_url} | (env or {}))
        self.cwd = ROOT
        self.process = None
        self._log = self.folder / f"gunicorn-{self.port}.log"
        self._clients = []

    def __enter__(self):
        if self.store.is_sqlite:
            sqlite_at(Path(self.store.engine.url.database))
        schema.upgrade(self.store)
        return self.start()

    def __exit__(self, *_):
        self.kill()
        for client in self._clients:
            client.http.close()
        self.store.engine.dispose()

    @cached_property
    def store(self):
        return Store(create_engine(self.database_url, pool_pre_ping=True))

    @property
    def log(self):
        return self._log.read_text()

    @property
    def worker_pids(self):
        return [child.pid for child in psutil.Process(self.process.pid).children()]

    def start(self):
        """Also starts it again, on the same port and data, after `stop` or `kill`."""
        self.process = forks.start(
            self.command, cwd=self.cwd, env=self.env, log=self._log, cold=self.cold
        )
        try:
            until(self._is_up, lambda: f"gunicorn to start:\n{self.log}", timeout=90)
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self):
        """SIGTERM, and wait for the drain. Returns the exit status."""
        self.process.terminate()
        return self.process.wait(90)

    def kill(self):
        """SIGKILL for the master and its workers."""
        if self.process and self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def add_user(self, name, *roles):
        """In the standalone app. The name is the user's id, and the password `PASSWORD`."""
        if not accounts.find(self.store, name):
            accounts.add(self.store, name, PASSWORD, ",".join(roles))
        return name

    def token(self, user_id):
        with self.store.write() as session:
            return issue_token(session, user_id, "test")

    def api(self, user_id):
        return self.client({"Authorization": f"Bearer {self.token(user_id)}"})

    def signed_in(self, name):
        return self.client().sign_in(name)

    def first_admin(self, name):
        """Made through the link in the log, and signed in."""
        (link,) = re.findall(rf"{self.url}/setup#\S+", self.log)
        admin = self.client()
        admin.take_csrf_token("/setup")
        admin.post("/setup", data={"code": link, "name": name, "password": PASSWORD})
        admin.take_csrf_token("/password")
        return admin

    def client(self, headers=None, url=None):
        self._clients.append(HttpClient(url or self.url, headers))
        return self._clients[-1]

    def _is_up(self):
        assert self.process.poll() is None, f"gunicorn ended:\n{self.log}"
        with suppress(httpx2.TransportError):
            answer = httpx2.get(f"{self.url}/healthz", trust_env=False, verify=False, timeout=30)
            return answer.status_code == 200 and len(self.worker_pids) >= self.workers
        return False


def environment(folder, settings=None):
    """For a process of Envoy's that keeps its data in `folder`."""
    defaults = {
        "ENVOY_DATA_DIR": folder,
        "ENVOY_MODELS": MODEL,
        "ENVOY_PLUGINS": "basics",
        "ENVOY_DRAIN_SECONDS": 20,
        "PYTHONUNBUFFERED": 1,
        "PYTHONDONTWRITEBYTECODE": None,
    }
    merged = os.environ | defaults | (settings or {})
    return {name: str(value) for name, value in merged.items() if value is not None}


class HttpClient(Client):
    """Keeps cookies. Each request has a connection of its own, so any worker may get it."""

    def __init__(self, url, headers=None):
        self.url = url
        self.http = httpx2.Client(
            headers=headers,
            timeout=30,
            trust_env=False,
            # Plain HTTP only, and loading the certificates is slow.
            verify=False,
            limits=httpx2.Limits(max_keepalive_connections=0),
        )

    def open(self, method, path, **options):
        return Answer(self.http.request(method, self.url + path, **options))

    def sign_in(self, name, password=PASSWORD):
        """To the standalone app. Later writes carry the CSRF token."""
        self.take_csrf_token("/sign-in")
        answer = self.post("/sign-in", data={"name": name, "password": password})
        assert answer.status_code == 303, answer.text
        self.take_csrf_token("/password")
        return self

    def take_csrf_token(self, path):
        self.http.headers["X-CSRF-Token"] = csrf_token_in(self.get(path).text)

    def socket(self, path, **options):
        """A websocket with this client's token or cookies. Use it in a `with`."""
        request = self.http.build_request("GET", self.url + path)
        sent = {k: v for k, v in request.headers.items() if k in ("authorization", "cookie")}
        address = "ws" + self.url.removeprefix("http") + path
        return connect(address, additional_headers=sent, proxy=None, open_timeout=30, **options)


class Answer:
    """An HTTP response whose `json` is a property, as with Flask's test client."""

    def __init__(self, response):
        self._response = response

    def __getattr__(self, name):
        return getattr(self._response, name)

    @property
    def json(self):
        return self._response.json()


def csrf_token_in(page):
    return re.search(r'name="csrf-token" content="([^"]+)"', page)[1]

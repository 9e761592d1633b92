"""The three servers. Each runs from an empty folder, and is killed when its measurement ends."""

import asyncio
import shutil
import subprocess
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Self

import httpx2
from sqlalchemy import create_engine

from benchmarks.speed.markdown import tokens
from benchmarks.speed.processes import ROOT, Tree, bare_env, running
from benchmarks.speed.provider import Provider, Reply
from benchmarks.speed.tabs import ChainlitTab, EnvoyTab, RelayTab, Tab
from envoy_flask.db.store import Store
from scripts.services import free_port

CHAINLIT = ROOT / ".venv-chainlit" / "bin"
_APPS = Path(__file__).parent / "apps"
_START_SECONDS = 120
USERS = 200


class Server(ABC):
    name: str

    def __init__(self, env: Mapping[str, str] | None = None, code: Path = ROOT) -> None:
        """`code` is the checkout that it runs from."""
        self.env, self.code = dict(env or {}), code
        self.provider = Provider()
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.trees: dict[str, Tree] = {}
        self.stack = AsyncExitStack()

    @abstractmethod
    def _start(self) -> None: ...

    @abstractmethod
    async def _new_tab(self) -> Tab: ...

    async def __aenter__(self) -> Self:
        async with self.stack:
            self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
            self.env = bare_env(self.code, self.folder) | self.env
            await self.stack.enter_async_context(self.provider.serving())
            self.env |= {"ANTHROPIC_BASE_URL": self.provider.url, "ANTHROPIC_API_KEY": "loopback"}
            self.http = await self.stack.enter_async_context(_client(self.url))
            self._start()
            await self._wait_until_up()
            # What is loaded on first use belongs to the server at rest.
            await (await self.open_tab()).ask(Reply(tokens(300), rate=1000))
            self.stack = self.stack.pop_all()
        return self

    async def __aexit__(self, *details: object) -> None:
        await self.stack.__aexit__(*details)  # type: ignore[arg-type]

    async def open_tab(self) -> Tab:
        tab = await (await self._new_tab()).open()
        self.stack.callback(tab.close)
        return tab

    def cpu_seconds(self) -> float:
        return sum(tree.cpu_seconds() for tree in self.trees.values())

    def megabytes(self) -> float:
        return sum(tree.megabytes() for tree in self.trees.values())

    def _run(self, role: str, *command: str) -> None:
        self.trees[role] = self.stack.enter_context(running(command, self.folder, self.env))

    def _run_gunicorn(self, *arguments: str) -> None:
        place = ["--workers", "1", "--bind", f"127.0.0.1:{self.port}"]
        self._run("web", sys.executable, "-m", "gunicorn", *place, *arguments)

    async def _wait_until_up(self) -> None:
        give_up = time.monotonic() + _START_SECONDS
        while time.monotonic() < give_up and self.trees["web"].root.status() != "zombie":
            with suppress(httpx2.TransportError):
                await self.http.get("/healthz")
                return
            await asyncio.sleep(0.1)
        raise RuntimeError(f"{self.name} did not start.")


def _client(url: str) -> httpx2.AsyncClient:
    # gunicorn closes an idle connection after 2 s, which a request must not race.
    limits = httpx2.Limits(max_connections=None, keepalive_expiry=1)
    return httpx2.AsyncClient(base_url=url, timeout=120, trust_env=False, limits=limits)


class Envoy(Server):
    """`gunicorn wsgi:app`, with one plugin and users who each have a token."""

    name = "Envoy"

    def _start(self) -> None:
        self.env = {
            "ENVOY_DATA_DIR": str(self.folder),
            "ENVOY_DATABASE_URL": f"sqlite:///{self.folder / 'envoy.db'}",
            "ENVOY_MODELS": "anthropic:claude-sonnet-5-6",
            "ENVOY_PLUGINS": "bench",
            "ENVOY_STEP_THREADS": "1000",
        } | self.env
        self._install_plugin()
        self.store = Store(create_engine(self.env["ENVOY_DATABASE_URL"]))
        self.stack.callback(self.store.engine.dispose)
        making = [sys.executable, str(_APPS / "accounts.py"), str(USERS)]
        self.tokens = subprocess.check_output(making, env=self.env, text=True).split()
        self._chats = 0
        self._run_gunicorn("--config", str(self.code / "gunicorn.conf.py"), "wsgi:app")

    def _install_plugin(self) -> None:
        metadata = self.folder / "bench-0.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text("Name: bench\nVersion: 0\n")
        entry_point = "[envoy_flask]\nbench = benchmarks.speed.apps.tools\n"
        (metadata / "entry_points.txt").write_text(entry_point)

    async def _new_tab(self) -> EnvoyTab:
        self._chats += 1
        return await self.new_chat(self._chats % USERS, "usual")

    async def new_chat(self, user: int, toolset: str) -> EnvoyTab:
        headers = {"Authorization": f"Bearer {self.tokens[user]}"}
        made = await self.http.post("/api/chats", json={"toolset": toolset}, headers=headers)
        chat_id = made.raise_for_status().json()["id"]
        return EnvoyTab(self.provider, self.http, self.tokens[user], chat_id)

    async def open_chat(self, user: int = 0, toolset: str = "usual") -> EnvoyTab:
        tab = await self.new_chat(user, toolset)
        self.stack.callback((await tab.open()).close)
        return tab


class Relay(Server):
    name = "Bare relay"

    def _start(self) -> None:
        threads = ["--threads", "1264", "--worker-connections", "2264", "--no-control-socket"]
        self._run_gunicorn(*threads, "benchmarks.speed.apps.relay:app")

    async def _new_tab(self) -> Tab:
        return RelayTab(self.provider, self.url)


class Chainlit(Server):
    name = "Chainlit"

    def _start(self) -> None:
        # Chainlit itself has no telemetry any more. A library that it installs has.
        self.env |= {"TRACELOOP_TELEMETRY": "false", "OTEL_SDK_DISABLED": "true"}
        handler = shutil.copy(_APPS / "chainlit_handler.py", self.folder)
        place = ["--host", "127.0.0.1", "--port", str(self.port)]
        self._run("web", str(CHAINLIT / "chainlit"), "run", str(handler), "--headless", *place)

    async def _new_tab(self) -> Tab:
        return ChainlitTab(self.provider, self.url)

"""Stub servers, and a site that is configured with them."""

import json
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
import pytest
from flask import Flask

from envoy_flask import ToolContext
from envoy_flask.plugins.registry import Registry
from envoy_flask.tools.running import invoke
from tests.support.host import calls_of
from tests.support.programs import free_port
from tests.support.provider_server import Reply
from tests.support.waiting import until


class Stub:
    """See stub_server.py. Envoy starts one that speaks stdio, and the test one that speaks HTTP."""

    def __init__(self, folder, transport):
        folder.mkdir()
        self.folder, self.transport, self.process = folder, transport, None
        self.args = ["-IS", str(Path(__file__).with_name("stub_server.py")), str(folder)]
        self.entry = {"command": sys.executable, "args": self.args}
        if transport == "http":
            self.port = free_port()
            self.entry = {
                "url": f"http://127.0.0.1:{self.port}/mcp",
                "headers": {"Authorization": "Bearer token-of-the-stub"},
            }
        self.revive()

    @property
    def calls(self):
        path = self.folder / "calls"
        return path.read_text().split() if path.exists() else []

    @property
    def pid(self):
        return int((self.folder / "pid").read_text())

    def set(self, flag):
        (self.folder / flag).touch()

    def clear(self, flag):
        (self.folder / flag).unlink(missing_ok=True)

    def offer(self, *tools):
        draft = self.folder / "draft"
        draft.write_text(json.dumps([{"inputSchema": {"type": "object"}} | t for t in tools]))
        draft.rename(self.folder / "tools.json")

    def kill(self):
        self.set("refuse")
        if self.transport == "http":
            self.close()
        else:
            psutil.Process(self.pid).kill()
            until(lambda: not psutil.pid_exists(self.pid))

    def revive(self):
        self.clear("refuse")
        if self.transport == "http":
            self.close()
            command = [sys.executable, *self.args, str(self.port)]
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
            assert self.process.stdout.readline()

    def close(self):
        self.clear("hang")
        self.clear("stall")
        if self.process:
            with self.process as process:
                process.kill()


class Plugin:
    """The plugin on a bare app, which is quick where no turn is needed."""

    def __init__(self, app, registry):
        self.app, self.registry = app, registry

    @property
    def tools(self):
        return self.registry.inventory().tools

    @property
    def problems(self):
        return " ".join(str(p) for plugin in self.registry.plugins for p in plugin.problems)

    def call(self, name, arguments=None, **context):
        tool = self.tools[name]
        return invoke(tool, ToolContext(**context), tool.validate(arguments or {}))

    def close(self):
        self.app.extensions["envoy_mcp"].close()


class Worker(Plugin):
    """One process of an installation, as its users see it."""

    def __init__(self, site, provider):
        super().__init__(site.app, site.rt.registry)
        self.site, self.provider, self.api = site, provider, site.api()

    def propose(self, name, arguments=None, toolset="mcp-stub", **chat):
        self.provider.script(Reply(calls=[(name, arguments or {})]))
        chat = self.api.ask(toolset=toolset, **chat)
        return calls_of(chat)[0] | {"chat": chat["id"]}

    def approve(self, call):
        assert self.api.decide(call["id"]).status_code == 200
        return call

    def outcome(self, call):
        return calls_of(self.api.wait(call["chat"], "idle"))[0]

    def run(self, *proposal, **options):
        return self.outcome(self.approve(self.propose(*proposal, **options)))

    def close(self):
        self.site.rt.drain()
        super().close()


@pytest.fixture
def make_stub(tmp_path):
    stubs = []

    def make(transport="stdio"):
        stubs.append(Stub(tmp_path / f"stub-{len(stubs)}", transport))
        return stubs[-1]

    yield make
    for stub in stubs:
        stub.close()


@pytest.fixture
def stub(make_stub):
    return make_stub()


@pytest.fixture(params=["stdio", "http"])
def either_stub(request, make_stub):
    return make_stub(request.param)


@pytest.fixture
def configure(tmp_path):
    def config_for(servers, settings):
        path = tmp_path / "mcp.json"
        path.write_text(json.dumps({"mcpServers": servers}))
        config = {f"ENVOY_MCP_{name.upper()}": value for name, value in settings.items()}
        return config | {"ENVOY_PLUGINS": ["basics", "mcp"], "ENVOY_MCP_CONFIG": path}

    return config_for


@pytest.fixture
def connect(configure):
    with ExitStack() as stack:

        def connected(servers, **settings):
            app = Flask("host")
            app.config.update(configure(servers, settings))
            plugin = stack.enter_context(closing(Plugin(app, Registry(app, installed=["mcp"]))))
            plugin.registry.wait_for()
            return plugin

        yield connected


@pytest.fixture
def make_worker(make_site, provider, configure):
    with ExitStack() as stack:

        def make(servers, **settings):
            site = make_site(config=configure(servers, settings))
            return stack.enter_context(closing(Worker(site, provider)))

        yield make

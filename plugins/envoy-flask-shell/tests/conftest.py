"""A chat whose model runs the commands that a test gives it."""

import shutil

import pytest

from tests.support.host import calls_of
from tests.support.programs import absent
from tests.support.provider_server import Reply


class Terminal:
    def __init__(self, site, provider, user="operator", chat_id=None):
        self.site, self.provider, self.user = site, provider, user
        self.api = site.api(user)
        self.chat_id = chat_id or self.api.new_chat(toolset="shell")

    def on(self, site):
        """The same chat, served by another worker."""
        return Terminal(site, self.provider, self.user, self.chat_id)

    def propose(self, *commands):
        self.provider.script(Reply(calls=[("shell", {"command": text}) for text in commands]))
        self.api.send(self.chat_id)
        return calls_of(self.api.wait(self.chat_id))[-len(commands) :]

    def start(self, command):
        [call] = self.propose(command)
        assert self.api.decide(call["id"]).status_code == 200

    def finish(self):
        return calls_of(self.api.wait(self.chat_id, "idle"))[-1]

    def run(self, command):
        self.start(command)
        return self.finish()

    def output(self, command):
        call = self.run(command)
        assert call["status"] == "ok", call
        return call["result"]["output"]


@pytest.fixture
def shell_site(make_site, tmp_path):
    def make(**settings):
        config = {f"ENVOY_SHELL_{name.upper()}": value for name, value in settings.items()}
        defaults = {"ENVOY_PLUGINS": ["shell"], "ENVOY_DATA_DIR": tmp_path / "data"}
        return make_site(config=defaults | config)

    return make


@pytest.fixture
def terminal(provider):
    return lambda site, user="operator": Terminal(site, provider, user)


@pytest.fixture
def bubblewrap(shell_site):
    for problem in shell_site().rt.registry.plugins[0].problems:
        absent(str(problem))


@pytest.fixture
def no_bubblewrap(monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if name == "bwrap" else which(name))


@pytest.fixture(params=["sandboxed", "unsandboxed"])
def either_site(request, shell_site):
    """What holds in the sandbox and without it."""
    bare = request.param == "unsandboxed"
    request.getfixturevalue("no_bubblewrap" if bare else "bubblewrap")
    return lambda **settings: shell_site(unsandboxed=bare, **settings)


@pytest.fixture
def shell(bubblewrap, shell_site, terminal):
    return terminal(shell_site())


@pytest.fixture
def files(tmp_path):
    """The paths of the files of that name that commands have made."""
    return lambda name: list((tmp_path / "data" / "shell").rglob(name))

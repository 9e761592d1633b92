"""The shell tool on a bare app, which is quick. test_chats.py goes through whole turns."""

import shutil

import pytest
from flask import Flask
from flask_sqlalchemy import SQLAlchemy

from envoy_flask import ToolContext
from envoy_flask.plugins.registry import Registry
from envoy_flask.tools.running import invoke
from tests.support.programs import absent


class Shell:
    def __init__(self, config):
        self.app = Flask("host")
        self.app.config.update(config)
        SQLAlchemy(self.app)
        self.registry = Registry(self.app, installed=["shell"])
        self.ctx = ToolContext(owner="north", chat_id="chat")

    @property
    def problems(self):
        return " ".join(map(str, self.registry.plugins[0].problems))

    def run(self, command):
        with self.app.app_context():
            tool = self.registry.inventory().tools["shell"]
            return invoke(tool, self.ctx, {"command": command})

    def output(self, command):
        outcome = self.run(command)
        assert outcome.status == "ok", outcome
        return outcome.result["output"]


@pytest.fixture
def make_shell(tmp_path):
    def make(config=None, **settings):
        defaults = {"SQLALCHEMY_DATABASE_URI": "sqlite://", "ENVOY_DATA_DIR": tmp_path / "data"}
        own = {f"ENVOY_SHELL_{name.upper()}": value for name, value in settings.items()}
        return Shell(defaults | own | (config or {}))

    return make


@pytest.fixture
def bubblewrap(make_shell):
    if problems := make_shell().problems:
        absent(problems)


@pytest.fixture
def no_bubblewrap(monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if name == "bwrap" else which(name))


@pytest.fixture(params=["sandboxed", "unsandboxed"])
def either_shell(request, make_shell):
    """What holds in the sandbox and without it."""
    bare = request.param == "unsandboxed"
    request.getfixturevalue("no_bubblewrap" if bare else "bubblewrap")
    return lambda **settings: make_shell(unsandboxed=bare, **settings)


@pytest.fixture
def shell(bubblewrap, make_shell):
    return make_shell()


@pytest.fixture
def files(tmp_path):
    """The paths of the files of that name that commands have made."""
    return lambda name: list((tmp_path / "data" / "shell").rglob(name))

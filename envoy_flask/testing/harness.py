"""An Envoy for one test: a host, its people, and chats with the scripted model."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from flask import Flask
from flask_sqlalchemy import SQLAlchemy

from envoy_flask.calls import credentials
from envoy_flask.catalog import saving
from envoy_flask.catalog.edits import Edit
from envoy_flask.chats import commands
from envoy_flask.db import schema
from envoy_flask.extension import Envoy
from envoy_flask.hookspecs import hookimpl
from envoy_flask.person import SHARED_OWNER, Person
from envoy_flask.runtime import Runtime
from envoy_flask.testing.databases import sqlite_at
from envoy_flask.testing.handles import HarnessCall, HarnessChat
from envoy_flask.testing.model import Arguments, ScriptedModel
from envoy_flask.tools.credentials import Credential
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.toolsets import Toolset

EVERY_TOOL = "every-tool"


@dataclass
class User:
    """A user of the harness's own host. A change takes effect at the next check of a rule."""

    id: str = "user"
    roles: Collection[str] = ()
    owner: str = SHARED_OWNER


class Harness:
    """Drives an app on which Envoy is mounted, and brings that app's schema up to date."""

    def __init__(self, app: Flask) -> None:
        self.app = app
        self.rt: Runtime = app.extensions["envoy"]
        self.model = ScriptedModel()
        self._users: dict[str, User] = {}
        self._hooks = _Hooks(self.model)
        self.progress: defaultdict[str, list[str]] = defaultdict(list)
        self.rt.calls.progress_listeners.append(lambda id, line: self.progress[id].append(line))
        self.rt.registry.add("testing", self._hooks)
        schema.upgrade(self.rt.store)
        self.rt.start()

    @classmethod
    def in_folder(
        cls, folder: Path, config: Mapping[str, Any] | None = None, **options: Any
    ) -> Self:
        """On a small host of its own, with its data in `folder`. `options` go to `Envoy`."""
        users: dict[str, User] = {}
        app = Flask("envoy_flask.testing", instance_path=str(folder.resolve()))
        app.config.update(
            SECRET_KEY="only-for-tests",
            SQLALCHEMY_DATABASE_URI=sqlite_at(folder.resolve() / "envoy.sqlite3"),
            ENVOY_DATA_DIR=folder,
            ENVOY_DRAIN_SECONDS=5,
        )
        app.config.update(config or {})
        host: dict[str, Any] = {
            "load_user": users.get,
            "roles": lambda user: user.roles,
            "owner": lambda user: user.owner,
        }
        Envoy(app, SQLAlchemy(app), **host | options)
        harness = cls(app)
        harness._users = users
        return harness

    @property
    def problems(self) -> list[str]:
        """What the plugins page would show: load errors, missing settings and clashes."""
        found = [f"{p.name}: {problem}" for p in self.rt.registry.plugins for problem in p.problems]
        return found + [clash.message for clash in self.rt.registry.inventory().clashes]

    def call(
        self, tool: Tool | str, arguments: Arguments | None = None, *, user: Any = None
    ) -> HarnessCall:
        """Have the model call a tool in a new chat. Returns once the call ends or waits."""
        return self.chat(user=user).call(tool, arguments)

    def chat(
        self,
        *,
        user: Any = None,
        toolset: str | None = None,
        read_only: bool = False,
        model: str = ScriptedModel.id,
    ) -> HarnessChat:
        """A new chat, made as through the API. Without `toolset` it has every tool."""
        user = User() if user is None else user
        if toolset is None:
            self.rt.registry.wait_for()
            self._hooks.offer(tuple(self.rt.registry.inventory().tools))
        wanted = commands.NewChat(toolset=toolset or EVERY_TOOL, read_only=read_only, model=model)
        with self.app.app_context():
            chat = commands.create(self.rt.chats, self.person(user), wanted, origin="api")
        return HarnessChat(self, chat.id, user)

    def connect(self, credential: Credential | str, token: str, *, user: Any = None) -> None:
        """Give a user a token, as pasting it or signing in would."""
        person = self.person(User() if user is None else user)
        key = credential if isinstance(credential, str) else credential.key
        found = credentials.find(self.rt.calls, person, key).credential
        credentials.connect(self.rt.calls, person, found, {"access_token": token})

    def rule(self, key: str, *, owner: str = SHARED_OWNER, **fields: Any) -> None:
        """Save a rule as an admin would, in place of any with this key. No fields deletes it."""
        edit = Edit("rule", key, fields or None)
        with self.app.app_context():
            saving.save(self.rt.catalog, saving.Author(owner, "A test"), [edit])

    def person(self, user: Any) -> Person:
        """A user as Envoy sees them now."""
        if isinstance(user, User):
            self._users[user.id] = user
        with self.app.app_context():
            person = self.rt.host.admit(user)
        if person is None:
            raise ValueError(f"The host does not count {user!r} as signed in.")
        return person

    def close(self) -> None:
        self.rt.drain()
        self.rt.store.engine.dispose()


class _Hooks:
    """The harness's own plugin."""

    def __init__(self, model: ScriptedModel) -> None:
        self._model = model
        self._names: tuple[str, ...] = ()
        self._changed: Callable[[], None] = lambda: None

    def offer(self, names: tuple[str, ...]) -> None:
        if names != self._names:
            self._names = names
            self._changed()

    @hookimpl
    def envoy_providers(self) -> list[ScriptedModel]:
        return [self._model]

    @hookimpl
    def envoy_toolsets(self, changed: Callable[[], None]) -> list[Toolset]:
        self._changed = changed
        return [Toolset(EVERY_TOOL, tools=self._names)]

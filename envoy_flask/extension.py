"""`Envoy`: mounts the assistant on any Flask application."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import fields
from typing import Any, Literal, cast

from flask import (
    Flask,
    current_app,
    has_app_context,
    has_request_context,
    request_finished,
    request_started,
)
from flask_sqlalchemy import SQLAlchemy
from pydantic_core import to_jsonable_python

from envoy_flask import cli
from envoy_flask.audit import forgetting
from envoy_flask.blueprints import build_blueprint, guard, static
from envoy_flask.blueprints.chat.embedding import envoy_panel
from envoy_flask.calls import approvals, deciding, direct, lapses
from envoy_flask.calls.grants import Terms
from envoy_flask.chats import automations, commands
from envoy_flask.db.tables.token import revoke_tokens_of
from envoy_flask.errors import BadInput, SetupError
from envoy_flask.events import CallInfo, Event
from envoy_flask.handle import CallHandle, ChatHandle, acting
from envoy_flask.host.callbacks import Host
from envoy_flask.host.database import HostDatabase
from envoy_flask.host.migrations import hide_tables_from_host_migrations
from envoy_flask.live.call_views import call_info
from envoy_flask.runtime import Runtime
from envoy_flask.tools.context import ToolContext
from envoy_flask.tools.declaring import Tool


class Envoy:
    """Holds only what it was given, so one instance can serve several applications."""

    def __init__(
        self,
        app: Flask | None = None,
        db: SQLAlchemy | None = None,
        *,
        url_prefix: str = "",
        current_user: Callable[[], Any] | None = None,
        load_user: Callable[[str], Any] | None = None,
        authorize: Callable[[Any], bool] | None = None,
        roles: Callable[[Any], Iterable[str] | None] | None = None,
        owner: Callable[[Any], object] | None = None,
        authorize_tool: Callable[[Any, Any], bool] | None = None,
        can_decide: Callable[[Any, Any], bool] | None = None,
        users: Callable[[str], Iterable[Any]] | None = None,
        sign_in_url: str | None = None,
        tools: Sequence[Any] = (),
        toolsets: Sequence[Any] = (),
        providers: Sequence[Any] = (),
        celery: Any = None,
        database_url: str | None = None,
        user_id: Callable[[Any], object] | None = None,
        around_call: Callable[[ToolContext], AbstractContextManager[Any]] | None = None,
        on_event: Callable[[Event], object] | None = None,
        name: str = "Envoy",
        home_url: str | None = None,
        sign_out_url: str | None = None,
    ) -> None:
        # Every keyword, for `init_app`, which may come later and may override any of them.
        self._options = {k: v for k, v in locals().items() if k not in ("self", "app", "db")}
        self._db = db
        self._app = app
        if app is not None:
            self.init_app(app)

    def init_app(self, app: Flask, db: SQLAlchemy | None = None, **overrides: Any) -> None:
        """Mount on `app`. Any keyword of the constructor may be given here, for this app."""
        if unknown := overrides.keys() - self._options.keys():
            raise TypeError(f"Envoy has no option {', '.join(sorted(unknown))}.")
        if "envoy" in app.extensions:
            raise SetupError("Envoy is mounted on this app already.")
        options = self._options | overrides
        host = Host(**{field.name: options.pop(field.name) for field in fields(Host)})
        if host.current_user and not host.load_user:
            raise SetupError("Give Envoy load_user too: a call runs after its request has ended.")
        options["url_prefix"] = f"/{options['url_prefix'].strip('/')}".rstrip("/")
        database = HostDatabase.of(app, db or self._db, options.pop("database_url"))

        rt = app.extensions["envoy"] = Runtime(app, database, host, **options)
        app.register_blueprint(build_blueprint(), url_prefix=rt.url_prefix)
        request_finished.connect(guard.restore_policy, app)
        request_finished.connect(static.disregard_cookies, app)
        app.add_template_global(envoy_panel)
        app.cli.add_command(cli.commands)
        hide_tables_from_host_migrations(app)
        # Any request will do: work left by a dead process must not wait for a visit to Envoy.
        request_started.connect(_start, app)

    def start_chat(
        self,
        user: Any,
        *,
        title: str = "",
        toolset: str | None = None,
        model: str | None = None,
        read_only: bool = False,
        prompt: str | None = None,
        instructions: str = "",
        assistant: str | None = None,
    ) -> ChatHandle:
        """Start a chat for a user, who is given here and below as the host's object or its id."""
        rt = self._runtime()
        person = acting(rt, user)
        new = commands.NewChat(title, toolset, model, read_only, prompt, instructions, assistant)
        return ChatHandle(rt, person.id, commands.create(rt.chats, person, new, "python").id)

    def chat(self, user: Any, chat_id: str) -> ChatHandle:
        rt = self._runtime()
        person = acting(rt, user)
        return ChatHandle(rt, person.id, commands.get(rt.chats, person, chat_id).id)

    def call(
        self,
        user: Any,
        tool: Tool | str,
        arguments: Mapping[str, Any] | None = None,
        *,
        toolset: str | None = None,
        key: str | None = None,
        conversation: str | None = None,
    ) -> CallHandle:
        """Make a call with no chat. With the same `key` again, it is the same call."""
        rt, name = self._runtime(), tool if isinstance(tool, str) else tool.name
        person = acting(rt, user)
        toolset = toolset or rt.catalog.toolset_with(person, name)
        within = direct.Conversation.named(conversation)
        with direct.caller_for(rt.calls, person, toolset, conversation=within) as caller:
            given = to_jsonable_python(arguments or {})
            made = direct.make(rt.calls, caller, name, given, key=key, conversation=within)
        return CallHandle(rt, made.call_id, made.ending)

    def trigger(
        self,
        key: str,
        *,
        input: Any = None,
        idempotency_key: str | None = None,
        owner: Any = None,
        by: Any = None,
    ) -> ChatHandle:
        """Start a run of an automation. `owner` may be left out while only one has this key.

        `by`, or else whoever is signed in, cannot approve the run's calls for a role.
        """
        rt = self._runtime()
        rt.check_schema()
        rt.start()
        owner = automations.owner_of(rt.chats, key) if owner is None else str(owner)
        user_id = _signed_in_id(rt) if by is None else _id_of(rt, by)
        with rt.app.app_context():
            chat_id = automations.trigger(
                rt.chats, owner, key, "python", input, idempotency_key, user_id
            )
        return ChatHandle(rt, automations.person_of_run(rt.chats, chat_id), chat_id)

    def approvals(self, user: Any) -> list[CallInfo]:
        """The calls that wait for this user's decision."""
        rt = self._runtime()
        calls, _ = approvals.waiting_for(rt.calls, acting(rt, user))
        return [call_info(call) for call in calls]

    def decide(
        self,
        user: Any,
        call_id: str,
        decision: Literal["approve", "decline"],
        *,
        reason: str = "",
        arguments: dict[str, Any] | None = None,
        revision: int | None = None,
        grant: Mapping[str, Any] | None = None,
    ) -> CallInfo:
        if decision not in ("approve", "decline"):
            raise BadInput('The decision must be "approve" or "decline".')
        rt, approve = self._runtime(), decision == "approve"
        person = acting(rt, user)
        terms = None if grant is None else Terms.checked(grant)
        given = (approve, reason, arguments, revision, terms)
        return call_info(deciding.decide(rt.calls, person, call_id, *given))

    def forget(self, user: Any) -> None:
        """Erase a user's chats and attachments, and take their name out of the ledger."""
        rt = self._runtime()
        rt.check_schema()
        forgetting.forget(rt.chats, _id_of(rt, user))

    def revoke_tokens(self, user: Any) -> None:
        """Revoke a user's API tokens, their agents' too, and deny those tokens' waiting calls."""
        rt = self._runtime()
        rt.check_schema()
        user_id = _id_of(rt, user)
        with rt.store.write() as session:
            revoke_tokens_of(session, user_id)
        lapses.deny_calls_of_ended_tokens(rt.calls)

    def _runtime(self) -> Runtime:
        mounted = has_app_context() and "envoy" in current_app.extensions
        app = current_app if mounted else self._app
        if app is None:
            raise SetupError("Envoy was set up with init_app, so use it inside an app context.")
        return cast(Runtime, app.extensions["envoy"])


def _id_of(rt: Runtime, user: Any) -> str:
    return str(user) if isinstance(user, str | int) else rt.host.id_of(user)


def _signed_in_id(rt: Runtime) -> str | None:
    if not (has_request_context() and rt.host.current_user):
        return None
    person = rt.host.admit_quietly(rt.host.current_user())
    return person.id if person else None


def _start(app: Flask, **_: object) -> None:
    app.extensions["envoy"].start()

"""A small host with two owners that mounts Envoy under a prefix, and clients for it."""

from dataclasses import dataclass, field

from flask import Flask, session
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import bindparam, select

from envoy_flask import Toolset
from envoy_flask.db.tables.chat import Chat
from envoy_flask.db.tables.token import issue_token
from envoy_flask.extension import Envoy
from tests.support import compiled
from tests.support.waiting import until

PREFIX = "/assistant"
MODEL = "anthropic:claude-sonnet-5-6"
CSRF = "csrf-token-for-tests"
_STATE = select(Chat.state).where(Chat.id == bindparam("chat"))


@dataclass
class User:
    id: str
    org: str | None
    roles: set[str] = field(default_factory=set)
    is_active: bool = True


def cast():
    users = [
        User("agent", "north", {"support"}),
        User("colleague", "north"),
        User("treasurer", "north", {"finance"}),
        User("admin", "north", {"admin"}),
        User("operator", "north", {"operator"}),
        User("outsider", "south", {"admin", "support", "finance"}),
    ]
    return {user.id: user for user in users}


class Site:
    """`tools` are the host's own, and make up the toolset `test`. Change `users` at will."""

    def __init__(self, database_url, config, tools=(), toolsets=(), users=None, **options):
        self.users = cast()
        self.app = app = Flask("host")
        app.config.update(SECRET_KEY="key-for-tests", SQLALCHEMY_DATABASE_URI=database_url)
        app.config.update(config)
        self.db = SQLAlchemy(app)
        defaults = {
            "url_prefix": PREFIX,
            "current_user": lambda: self.users.get(session.get("user")),
            "load_user": self.users.get,
            "roles": lambda user: user.roles,
            "owner": lambda user: user.org,
            "users": users,
            "tools": tools,
            "toolsets": [Toolset("test", description="For tests.", tools=tools), *toolsets],
        }
        self.envoy = Envoy(app, self.db, **defaults | options)
        self.rt = app.extensions["envoy"]
        compiled.share_statements(self.rt.store.engine)

    def person(self, user_id):
        return self.rt.host.load(user_id)

    def api(self, user_id="agent"):
        with self.rt.store.write() as db:
            token = issue_token(db, user_id, "test")
        return ApiClient(self, {"Authorization": f"Bearer {token}"})

    def signed_in(self, user_id="agent"):
        """With a session cookie and its CSRF token, as a browser has. `None` is a visitor."""
        return CookieClient(self, user_id)

    def close(self):
        self.rt.drain()
        self.rt.store.engine.dispose()
        with self.app.app_context():
            self.db.engine.dispose()


class Client:
    """Paths are written without the prefix."""

    def get(self, path, **options):
        return self.open("GET", path, **options)

    def post(self, path, **options):
        return self.open("POST", path, **options)

    def put(self, path, **options):
        return self.open("PUT", path, **options)

    def delete(self, path, **options):
        return self.open("DELETE", path, **options)

    def new_chat(self, **fields):
        response = self.post("/api/chats", json={"toolset": "test"} | fields)
        assert response.status_code == 201, response.text
        return response.json["id"]

    def send(self, chat_id, text="Go on."):
        response = self.post(f"/api/chats/{chat_id}/messages", json={"text": text})
        assert response.status_code == 202, response.text

    def chat(self, chat_id):
        response = self.get(f"/api/chats/{chat_id}")
        assert response.status_code == 200, response.text
        return response.json

    def wait(self, chat_id, *states):
        """The chat, once it is in one of `states`: by default, idle or waiting."""
        wanted = states or ("idle", "waiting")
        return until(
            lambda: (chat := self.chat(chat_id))["state"] in wanted and chat,
            lambda: f"{wanted} in {self.chat(chat_id)}",
        )

    def ask(self, text="Go on.", **fields):
        """Start a chat, send a message, and return the chat once it is idle or waiting."""
        chat_id = self.new_chat(**fields)
        self.send(chat_id, text)
        return self.wait(chat_id)

    def decide(self, call_id, decision="approve", **fields):
        return self.post(f"/api/calls/{call_id}/decision", json={"decision": decision} | fields)


class ApiClient(Client):
    """Safe to share between threads."""

    def __init__(self, site, headers):
        self.site, self.headers = site, headers

    def wait(self, chat_id, *states):
        self.site.rt.start()
        # Asking the API in a loop would take the interpreter from the turn that it waits for.
        wanted = (*(states or ("idle", "waiting")), None)
        until(lambda: self._state(chat_id) in wanted, lambda: f"{wanted} in {self.chat(chat_id)}")
        return super().wait(chat_id, *states)

    def _state(self, chat_id):
        with self.site.rt.store.engine.connect() as connection:
            return connection.scalar(_STATE, {"chat": chat_id})

    def open(self, method, path, headers=None, **options):
        return self.site.app.test_client().open(
            self.site.rt.url_prefix + path,
            method=method,
            headers=self.headers | (headers or {}),
            **options,
        )


class CookieClient(Client):
    def __init__(self, site, user_id):
        self.prefix = site.rt.url_prefix
        self.flask = site.app.test_client()
        with self.flask.session_transaction() as cookie:
            cookie.update(user=user_id, envoy_csrf=CSRF)

    def open(self, method, path, headers=None, **options):
        headers = {"X-CSRF-Token": CSRF} | (headers or {})
        return self.flask.open(self.prefix + path, method=method, headers=headers, **options)


def calls_of(chat):
    return [call for message in chat["messages"] for call in message["tool_calls"]]

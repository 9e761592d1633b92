"""An app in this process with one write, which does nothing, and the ways to call it."""

import itertools
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flask import Flask
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import create_engine

from envoy_flask import Envoy, Tool, Toolset, tool
from envoy_flask.db import schema
from envoy_flask.db.store import Store
from envoy_flask.db.tables.token import issue_token
from envoy_flask.person import SHARED_OWNER


@dataclass(frozen=True)
class _User:
    id: str


def _refund(order: int, amount: int) -> dict[str, int]:
    """Refund an order."""
    return {"order": order}


class Shop:
    def __init__(self, stack: ExitStack, *more_tools: Tool, **host: Any) -> None:
        url = f"sqlite:///{Path(stack.enter_context(tempfile.TemporaryDirectory()))}/envoy.db"
        self.store = Store(create_engine(url))
        stack.callback(self.store.engine.dispose)
        schema.upgrade(self.store)
        app, tools = Flask("shop"), [tool(_refund, name="refund"), *more_tools]
        app.config.update(SQLALCHEMY_DATABASE_URI=url, SECRET_KEY="b" * 32, ENVOY_PLUGINS=[])
        self._envoy = Envoy(
            app,
            SQLAlchemy(app),
            url_prefix="/envoy",
            current_user=lambda: None,
            load_user=_User,
            roles=lambda user: {user.id},
            tools=tools,
            toolsets=[Toolset("shop", tools=tools)],
            **host,
        )
        stack.callback(app.extensions["envoy"].drain)
        self._admin, self._agent = self.token_of("admin"), self.agent_of("clerk")
        self._client, self._orders = app.test_client(use_cookies=False), itertools.count()

    def token_of(self, user: str, **columns: Any) -> str:
        """Each user has the role of their own name."""
        with self.store.write() as session:
            return issue_token(session, user, "bench", **columns)

    def agent_of(self, user: str) -> str:
        return self.token_of(user, owner=SHARED_OWNER, toolsets=["shop"], trusted=True)

    def deny(self, key: str, *when: dict[str, Any]) -> None:
        rule = {"tools": ["refund"], "when": when, "deny": True}
        self.ask(self._admin, "PUT", f"/api/rules/{key}", rule)

    def call_over_mcp(self) -> None:
        order = next(self._orders)
        params = {"name": "refund", "arguments": {"order": order, "amount": 5}}
        body = {"jsonrpc": "2.0", "id": order, "method": "tools/call", "params": params}
        answer = self.ask(self._agent, "POST", "/mcp/shop", body)
        if answer["result"].get("structuredContent") != {"order": order}:
            raise RuntimeError(f"The call did not run: {answer}")

    def call_from_python(self) -> None:
        order = next(self._orders)
        call = self._envoy.call("clerk", "refund", {"order": order, "amount": 5}, toolset="shop")
        if call.wait().result != {"order": order}:
            raise RuntimeError(f"The call did not run: {call.info}")

    def ask(self, token: str, method: str, path: str, body: object = None) -> Any:
        headers = {"Authorization": f"Bearer {token}"}
        answer = self._client.open(f"/envoy{path}", method=method, json=body, headers=headers)
        if answer.status_code not in (200, 201):
            raise RuntimeError(f"{path} answered {answer.status_code}: {answer.text}")
        return answer.json

"""The application and the person that this request is for."""

from typing import cast

from flask import current_app, request
from werkzeug.local import LocalProxy

from envoy_flask.db.tables.token import Token
from envoy_flask.errors import NotSignedIn
from envoy_flask.person import Person
from envoy_flask.runtime import Runtime


def runtime() -> Runtime:
    return cast(Runtime, current_app.extensions["envoy"])


rt = cast(Runtime, LocalProxy(runtime))
"""For views. Hand `runtime()` to anything that outlives the request."""


def person_or_none() -> Person | None:
    # Not on `g`, which several requests share when a test holds an app context open.
    return cast(Person | None, request.environ.get("envoy.person"))


def person() -> Person:
    if found := person_or_none():
        return found
    raise NotSignedIn("Sign in first.")


def act_as(someone: Person | None) -> None:
    request.environ["envoy.person"] = someone


def agent() -> Token | None:
    """The token, where the request is an agent's."""
    return cast(Token | None, request.environ.get("envoy.agent"))


def idempotency_key() -> str | None:
    return request.headers.get("Idempotency-Key")


def wants_json() -> bool:
    """Whether the caller is a program or the page's script, not a browser's navigation."""
    rule = request.url_rule.rule if request.url_rule else request.path
    best = request.accept_mimetypes.best_match(["text/html", "application/json"])
    return (
        rule.startswith((f"{rt.url_prefix}/api/", f"{rt.url_prefix}/mcp/"))
        or best == "application/json"
    )

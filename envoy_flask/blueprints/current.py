"""The application and the person that this request is for."""

from typing import cast

from flask import current_app, request
from werkzeug.local import LocalProxy

from envoy_flask.db.tables.idempotency import digest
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


def token() -> Token | None:
    """None where the request comes from a session."""
    return cast(Token | None, request.environ.get("envoy.token"))


def agent() -> Token | None:
    """The token, where the request is an agent's."""
    return found if (found := token()) and found.is_agent else None


def idempotency_key() -> str | None:
    """A header, or the hidden field that every form has."""
    in_form = request.mimetype in ("application/x-www-form-urlencoded", "multipart/form-data")
    if "Idempotency-Key" in request.headers or not in_form:
        return request.headers.get("Idempotency-Key")
    field = request.form.get("once")
    # A form that comes again with other entries, as after Back, is another request.
    return digest(field, list(request.form.items(multi=True))) if field else None


def is_api_request() -> bool:
    rule = request.url_rule.rule if request.url_rule else request.path
    return rule.startswith((f"{rt.url_prefix}/api/", f"{rt.url_prefix}/mcp/"))


def wants_json() -> bool:
    """Whether the caller is a program or the page's script, not a browser's navigation."""
    best = request.accept_mimetypes.best_match(["text/html", "application/json"])
    return is_api_request() or best == "application/json"

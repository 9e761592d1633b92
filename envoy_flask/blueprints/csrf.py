"""Keeping other sites from acting with a person's session cookie."""

import hmac
import secrets
from urllib.parse import urlsplit

from flask import request, session

from envoy_flask.blueprints.current import rt
from envoy_flask.errors import NotAllowed

_SESSION_KEY = "envoy_csrf"


def csrf_token() -> str:
    if _SESSION_KEY not in session:
        session[_SESSION_KEY] = secrets.token_urlsafe(32)
    return str(session[_SESSION_KEY])


def check_token() -> None:
    sent = request.headers.get("X-CSRF-Token") or request.form.get("csrf_token", "")
    expected = session.get(_SESSION_KEY, "")
    if not expected or not hmac.compare_digest(sent.encode(), expected.encode()):
        stale = NotAllowed(
            "The page's CSRF token is out of date. Open the page afresh and try again."
        )
        stale.details["stale_token"] = True
        raise stale


def check_origin() -> None:
    """A browser always names the origin of a socket or a cross-site write."""
    origin = request.headers.get("Origin")
    if origin is None:
        return
    ours = {request.host.lower(), _host_of(rt.settings.public_url or request.host_url)}
    if _host_of(origin) not in ours:
        raise NotAllowed(
            "The request's Origin is another site. Behind a proxy, pass the Host header on "
            "or set ENVOY_PUBLIC_URL."
        )


def _host_of(url: str) -> str | None:
    try:
        return urlsplit(url).netloc.lower()
    except ValueError:
        return None

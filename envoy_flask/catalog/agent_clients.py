"""The clients that agents connect with: where one may return to, and which an owner admits."""

import re
from urllib.parse import urlsplit

from envoy_flask.db.tables.preference import Preferences

LOOPBACK = "localhost"

_LOOPBACK_HOSTS = (LOOPBACK, "127.0.0.1", "::1")
_EDITORS = ("cursor", "vscode", "vscode-insiders", "windsurf", "zed")
# No backslash, space or fragment: browsers and Python disagree on what such an address means.
_PLAIN_ADDRESS = re.compile(r"[A-Za-z0-9._~:/?\[\]@!$&'()*+,;=%-]{1,500}")
_HOST = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_SCHEME = re.compile(r"[a-z][a-z0-9.+-]*://")


def destination(redirect_uri: str) -> str | None:
    """Who gets the code: a host, `localhost` or an app's `scheme://`. None if nobody may."""
    if not _PLAIN_ADDRESS.fullmatch(redirect_uri):
        return None
    try:
        parts = urlsplit(redirect_uri)
        scheme, host, _ = parts.scheme, parts.hostname or "", parts.port
    except ValueError:
        return None
    if "@" in parts.netloc:
        return None
    if scheme in ("http", "https") and host in _LOOPBACK_HOSTS:
        return LOOPBACK
    if scheme == "https":
        return host if _HOST.fullmatch(host) else None
    # RFC 8252 has an app name its scheme after its domain. Editors do not.
    return f"{scheme}://" if scheme in _EDITORS or "." in scheme else None


def is_same_redirect(registered: str, asked: str) -> bool:
    """Exactly, except that a program on the person's computer listens on any free port."""
    if not destination(registered) == destination(asked) == LOOPBACK:
        return registered == asked
    first, second = (
        (parts.scheme, parts.hostname, parts.path or "/", parts.query)
        for parts in map(urlsplit, (registered, asked))
    )
    return first == second


def checked_entry(entry: str) -> str:
    """One line of an admin's list of clients."""
    if entry.startswith("https://") and destination(entry) and urlsplit(entry).path.strip("/"):
        return entry
    name = entry.lower()
    if name in _LOOPBACK_HOSTS:
        return LOOPBACK
    if _HOST.fullmatch(name) or (_SCHEME.fullmatch(name) and destination(name)):
        return name
    raise ValueError(
        f"{entry[:100]!r} is not a host such as claude.ai, an app such as cursor://, "
        "or the https address of a client's metadata document"
    )


def refusal(settings: Preferences, client_id: str, redirect_uri: str) -> str | None:
    """Why the owner keeps this client out. A client's name counts for nothing: it chose that."""
    if not settings.agents_connect:
        return "An admin has turned off connecting agents by URL."
    listed, returns_to = settings.agent_clients, destination(redirect_uri)
    has_listed_document = client_id.startswith("https://") and client_id in listed
    if listed and not has_listed_document and returns_to not in listed:
        return f"An admin lets only some clients connect, and none that returns to {returns_to}."
    return None

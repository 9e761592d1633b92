"""Styles and scripts, which a browser fetches once for each version of them.

The version is a folder in the address, so the modules that a script imports have it too.
"""

import hashlib
import mimetypes
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from flask import Flask, Response, current_app, request, url_for

from envoy_flask.blueprints.access import unguarded
from envoy_flask.errors import Missing

_FOLDER = Path(__file__).parent.parent / "static"
# Private, since the host may add someone's cookie to any response.
_KEEP = "private, max-age=31536000, immutable"


@dataclass(frozen=True)
class _Snapshot:
    """Held in memory, so that an upgrade on disk cannot put new files under the old version."""

    version: str
    files: dict[str, bytes]


def static_url(filename: str) -> str:
    return url_for("envoy.static", version=_snapshot().version, filename=filename)


@unguarded
def send(version: str, filename: str) -> Response:
    snapshot = _snapshot()
    if filename not in snapshot.files:
        raise Missing("There is no such file.")
    response = Response(snapshot.files[filename], mimetype=mimetypes.guess_type(filename)[0])
    # During an upgrade, a page of another version may ask. It is answered, but must not keep this.
    if version == snapshot.version:
        response.headers["Cache-Control"] = _KEEP
    response.set_etag(snapshot.version)
    response.make_conditional(request)
    return response


def disregard_cookies(_: Flask, response: Response, **__: object) -> None:
    """A host's hook that reads the session would have each new cookie fetch every file again."""
    if request.endpoint == "envoy.static" and response.headers.get("Cache-Control") == _KEEP:
        response.vary.discard("Cookie")


def _snapshot() -> _Snapshot:
    return _read(_FOLDER) if current_app.debug else _read_once(_FOLDER)


def _read(folder: Path) -> _Snapshot:
    files = {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    }
    return _Snapshot(hashlib.sha256(repr(files).encode()).hexdigest()[:12], files)


_read_once = cache(_read)

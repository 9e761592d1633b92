"""Where the standalone app keeps things: its data folder, its secret key and its database."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from envoy_flask.config import Settings
from envoy_flask.errors import SetupError

KEY_FILE = "secret_key"
DATABASE_FILE = "envoy.db"


def data_folder(settings: Settings) -> Path:
    """Made private if it is new. One that exists may be shared, so its mode is left alone."""
    folder = (settings.data_dir or Path("instance")).expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise _unusable(folder, error) from None
    return folder


def generated_key(folder: Path) -> str:
    path = folder / KEY_FILE
    try:
        if not path.exists():
            _write_key(path)
        key = path.read_text().strip()
    except OSError as error:
        raise _unusable(path, error) from None
    if not key:
        raise SetupError(f"{path} is empty. Restore it from a backup, or delete it for a new key.")
    return key


def _write_key(path: Path) -> None:
    # Linked once it is whole, so that workers which start together all read the same key.
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        draft.write(secrets.token_urlsafe(48) + "\n")
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            path.hardlink_to(draft.name)


def database_config(settings: Settings, folder: Path) -> dict[str, Any]:
    own = URL.create("sqlite", database=str(folder / DATABASE_FILE))
    url = _parse(settings.database_url) if settings.database_url else own
    options: dict[str, Any] = {}
    if url.get_backend_name() == "postgresql":
        options = {"pool_size": 10, "max_overflow": 10}
    elif url.database not in (None, "", ":memory:"):
        if url.get_backend_name() == "sqlite" and url.query.get("mode", "rwc") == "rwc":
            _create_private(_file_of(url, folder))
        # The connection that was used last has its statements prepared already.
        options = {"pool_size": 20, "max_overflow": 20, "pool_use_lifo": True}
    return {"SQLALCHEMY_DATABASE_URI": url, "SQLALCHEMY_ENGINE_OPTIONS": options}


def _parse(url: str) -> URL:
    try:
        parsed = make_url(url)
        parsed.get_dialect()
    except (ArgumentError, ValueError):
        raise SetupError(
            "ENVOY_DATABASE_URL is not valid. Write it as postgresql://user:password@host:5432/name."
        ) from None
    return parsed


def _file_of(url: URL, folder: Path) -> Path:
    """Flask-SQLAlchemy looks for a relative name in the instance folder."""
    name = url.database or ""
    return (folder / (name.removeprefix("file:") if url.query.get("uri") else name)).resolve()


def _create_private(path: Path) -> None:
    try:
        # SQLite would make it readable by all. Its journal files take this mode too.
        with suppress(FileExistsError):
            path.touch(mode=0o600, exist_ok=False)
    except OSError as error:
        raise SetupError(
            f"Cannot create {path}: {error.strerror}. Set ENVOY_DATA_DIR, or ENVOY_DATABASE_URL "
            "if you use it, to a place that this user owns."
        ) from None


def _unusable(path: Path, error: OSError) -> SetupError:
    return SetupError(
        f"Cannot use {path}: {error.strerror}. Set ENVOY_DATA_DIR to a folder that this user owns."
    )

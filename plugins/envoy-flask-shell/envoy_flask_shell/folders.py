"""Where each chat keeps its files, and which paths no command may see."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from flask import Flask

from envoy_flask_shell.settings import ShellSettings


def root(app: Flask, settings: ShellSettings) -> Path:
    return (settings.folder or _data_folder(app) / "shell").resolve()


def of_chat(app: Flask, settings: ShellSettings, owner: object, chat_id: str) -> Path:
    return root(app, settings) / _file_name(str(owner)) / _file_name(chat_id)


def create(folder: Path) -> None:
    """Make a chat's folder, closed to the machine's other accounts."""
    for level in (folder.parent.parent, folder.parent, folder):
        level.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A command may have locked itself out.
    folder.chmod(0o700)


def remove(folder: Path) -> None:
    if not folder.is_dir():
        return
    # Build tools leave read-only folders behind, whose files cannot be deleted.
    folder.chmod(0o700)
    for parent, names, _ in os.walk(folder):
        for inner in (Path(parent, name) for name in names):
            if not inner.is_symlink():
                inner.chmod(0o700)
    shutil.rmtree(folder)


def private(app: Flask, settings: ShellSettings) -> set[Path]:
    """The real paths of everything that may hold the database, a secret, or another chat."""
    data = _data_folder(app)
    paths = [
        data,
        # One of these may be a link that leads out of the folder.
        *(data.iterdir() if data.is_dir() else ()),
        root(app, settings),
        Path(app.instance_path),
        Path(app.root_path),
        Path(".env"),
        Path(".flaskenv"),
        *_database_paths(app),
        *settings.hidden,
    ]
    return {Path(os.path.realpath(path)) for path in paths if os.access(path, os.F_OK)}


def _data_folder(app: Flask) -> Path:
    configured = app.config.get("ENVOY_DATA_DIR") or os.environ.get("ENVOY_DATA_DIR")
    return Path(configured or app.instance_path).expanduser()


def _database_paths(app: Flask) -> Iterator[Path]:
    # A socket accepts connections on a read-only mount too, and often asks for no password.
    yield Path("/var/run/postgresql")
    for engine in app.extensions["sqlalchemy"].engines.values():
        url = engine.url
        if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
            # The whole folder, as SQLite may make its journals after a command has started.
            database = Path(url.database.removeprefix("file:")).resolve()
            yield from (database, database.parent)
        for host in (url.host or "", *url.normalized_query.get("host", ())):
            if host.startswith("/"):
                yield Path(host)


def _file_name(key: str) -> str:
    """A name that no other key has, also on a file system that ignores case."""
    if re.fullmatch(r"[a-z0-9][a-z0-9-]{0,63}", key):
        return key
    return "_" + hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()[:32]

"""Whether the disk under a SQLite database has room. PostgreSQL does not tell its clients."""

import shutil

from envoy_flask.config import MB
from envoy_flask.db.store import DatabaseFault, Store

# Writes begin to fail before the last byte is gone: SQLite's log alone grows to 4 MB.
_LEAST_FREE = 5 * MB


def check_room(store: Store) -> None:
    path = store.engine.url.database
    if not store.is_sqlite or not path:
        return
    try:
        disk = shutil.disk_usage(path.removeprefix("file:"))
    except OSError:
        # There is no file, which the other checks report.
        return
    # Some network file systems give 0 for every figure.
    if disk.total and disk.free < _LEAST_FREE:
        raise DatabaseFault(
            f"The database's disk is full: under {_LEAST_FREE // MB} MB are free. Make room on it."
        )

"""Whether the database's disk has room."""

import math
import shutil
import time

from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from envoy_flask.config import MB
from envoy_flask.db import postgres
from envoy_flask.db.store import DatabaseFault, Store

# Writes begin to fail before the last byte is gone: SQLite's log alone grows to 4 MB.
_LEAST_FREE = 5 * MB
_TRUSTED_SECONDS = 10
_DISK_FULL, _OVER_TEMP_FILE_LIMIT = "53100", "53400"
# PostgreSQL does not tell its clients what is free. So it is given rows that do not fit in its
# memory, which it has to put in a temporary file. That needs no privilege, and leaves nothing.
_LITTLE_MEMORY = text("SET LOCAL work_mem = '64kB'")
_SPILL = text("SELECT count(*) FROM unnest(array_fill(repeat('x', 1000), ARRAY[:rows]))")


class Disk:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._had_room_at = -math.inf

    def check_room(self) -> None:
        """Raises `DatabaseFault` if it is full."""
        if self._sqlite_is_full() if self._store.is_sqlite else self._postgres_is_full():
            raise DatabaseFault(
                f"The database's disk is full: under {_LEAST_FREE // MB} MB are free. "
                "Make room on it."
            )

    def _sqlite_is_full(self) -> bool:
        try:
            disk = shutil.disk_usage((self._store.engine.url.database or "").removeprefix("file:"))
        except OSError:
            # There is no file, which the other checks report.
            return False
        # Some network file systems give 0 for every figure.
        return bool(disk.total) and disk.free < _LEAST_FREE

    def _postgres_is_full(self) -> bool:
        """Anyone may ask for `/healthz`, so a disk that had room is not tried again at once."""
        if time.monotonic() < self._had_room_at + _TRUSTED_SECONDS:
            return False
        try:
            with self._store.read() as session:
                session.execute(_LITTLE_MEMORY)
                session.execute(_SPILL, {"rows": _LEAST_FREE // 1000})
        except DBAPIError as error:
            if is_disk_full(error):
                return True
            if postgres.state_of(error.orig) != _OVER_TEMP_FILE_LIMIT:
                raise
        self._had_room_at = time.monotonic()
        return False


def is_disk_full(error: Exception) -> bool:
    cause = getattr(error, "orig", None)
    name = getattr(cause, "sqlite_errorname", None)
    return name == "SQLITE_FULL" or postgres.state_of(cause) == _DISK_FULL

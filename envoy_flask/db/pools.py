"""A pool of Envoy's own, made like the host's.

A request often holds one of the host's connections while it waits for one of ours, so a shared pool
would deadlock under load.
"""

import os
import threading

from sqlalchemy import Connection, Engine, QueuePool, event
from sqlalchemy.exc import TimeoutError as PoolTimeout


def engine_like(host: Engine) -> Engine:
    """It has the host's hooks, and shares the host's dialect."""
    pool = host.pool.recreate()
    if host.dialect.name == "sqlite" and isinstance(pool, QueuePool):
        # Reuse the latest connection, since a commit empties the page caches of all others.
        pool._pool.use_lifo = True
    engine = Engine(pool, host.dialect, host.url, hide_parameters=True)
    options = host.get_execution_options()
    engine.update_execution_options(**{k: options[k] for k in options if k != "isolation_level"})
    return engine


def await_dialect(host: Engine, timeout: float | None) -> None:
    """Have no connection used before the dialect is set up. Call this before `engine_like`.

    SQLAlchemy sets it up on the very first connection, and holds back only that pool's others.
    """
    dialect = host.dialect
    if dialect.server_version_info is not None:
        return
    initialize, has_ended, is_set_up = dialect.initialize, threading.Event(), threading.Event()
    begun_in: int | None = None

    def initialize_and_tell(connection: Connection) -> None:
        nonlocal begun_in
        begun_in = os.getpid()
        has_ended.clear()
        try:
            initialize(connection)
            is_set_up.set()
        finally:
            has_ended.set()

    def wait(*_: object) -> None:
        # A fork has no thread to end what its parent began, and SQLAlchemy will not begin again.
        if begun_in not in (None, os.getpid()):
            return
        if not has_ended.wait(timeout or None):
            raise PoolTimeout("The first connection to the database is still being set up.")
        # Only a new connection tries again, and this one holds back all others of its pool.
        if not is_set_up.is_set():
            raise PoolTimeout("The first connection to the database could not be set up.")

    dialect.initialize = initialize_and_tell  # type: ignore[method-assign]
    event.listen(host, "connect", wait)

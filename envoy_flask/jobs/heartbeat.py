"""Telling the other processes that this one is alive, and noticing one with another secret key."""

import logging
import os
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from sqlalchemy import delete

from envoy_flask.config import Settings
from envoy_flask.db.encryption import Keyring
from envoy_flask.db.store import OUTAGES, DatabaseFault, Store, advisory_lock, database_now
from envoy_flask.db.tables.base import new_id
from envoy_flask.db.tables.process import Process, living

log = logging.getLogger(__name__)

_KEPT = timedelta(hours=1)


class Heartbeat:
    def __init__(self, settings: Settings, store: Store, keyring: Callable[[], Keyring]) -> None:
        self._settings, self._store, self._keyring = settings, store, keyring
        self.role = "web" if settings.redis_url else "embedded"
        """This process's role in the process table. A Celery worker sets it to `worker`."""
        self._id: str | None = None
        self._due_at = 0.0
        self._others: set[str] = set()
        self.sees_no_worker = False
        self.troubles: Callable[[], dict[str, Any]] = dict
        self._reported: dict[str, Any] = {}

    def beat(self) -> None:
        if (troubles := self.troubles()) != self._reported or time.monotonic() >= self._due_at:
            self._report(troubles)
            self._reported = troubles
            self._due_at = time.monotonic() + self._settings.lease_seconds / 3
        with self._store.peek() as session:
            processes = living(session)
        self.sees_no_worker = all(process.role != "worker" for process in processes)
        newcomers = [process for process in processes if process.id not in self._others]
        self._others = {process.id for process in processes}
        if mismatch := key_mismatch(self._keyring(), newcomers):
            log.error("%s", mismatch)

    def is_own(self, process: Process) -> bool:
        return process.id == self._id

    def stop(self) -> None:
        """Delete this process's row. If that fails, the row expires later."""
        if self._id:
            with suppress(DatabaseFault, *OUTAGES), self._store.write() as session:
                session.execute(delete(Process).where(Process.id == self._id))

    def _report(self, troubles: dict[str, Any]) -> None:
        is_first = self._id is None
        self._id = self._id or new_id()
        process = Process(
            id=self._id,
            role=self.role,
            machine=socket.gethostname(),
            pid=os.getpid(),
            troubles=troubles,
            key_proof=self._keyring().encrypt(self._id),
        )
        with self._store.write(urgent=True) as session:
            now = database_now(session)
            if is_first:
                advisory_lock(session, "processes")
                session.execute(delete(Process).where(Process.alive_until < now - _KEPT))
            process.alive_until = now + timedelta(seconds=self._settings.lease_seconds)
            session.merge(process)


def key_mismatch(keyring: Keyring, processes: Sequence[Process]) -> str | None:
    """An error message if one of these processes has a secret key that this one lacks."""
    for process in processes:
        if not keyring.opens(process.key_proof):
            return (
                f"The secret key here does not match that of {process}. Give every process the "
                "same ENVOY_SECRET_KEY; while changing it, list the other in ENVOY_OLD_SECRET_KEYS."
            )
    return None

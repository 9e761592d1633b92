"""The people behind this process's sockets and streams.

One thread ends a connection whose person has lost access, and tells a page when its sidebar or its
inbox is out of date. It asks the database for all of them at once, so any process notices.
"""

import logging
import random
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import bindparam, func, select

from envoy_flask.db.store import OUTAGES, Store
from envoy_flask.db.tables.account import Account, SignIn
from envoy_flask.db.tables.token import Token
from envoy_flask.host.callbacks import Host
from envoy_flask.live.sidebars import OpenSidebar, Sidebars
from envoy_flask.person import Person

log = logging.getLogger(__name__)

RECHECK_SECONDS = 25
_TICK_SECONDS = 1
_USERS: Any = bindparam("users", expanding=True)
_KEYS = [
    select(Account.id, Account.revision, Account.is_active).where(Account.id.in_(_USERS)),
    *(
        select(holder, func.count(), func.max(newest)).where(holder.in_(_USERS)).group_by(holder)
        for holder, newest in (
            (SignIn.account_id, SignIn.expires_at),
            (Token.user_id, Token.created_at),
        )
    ),
]


@dataclass(eq=False)
class Viewer:
    person: Person
    credentials: Hashable
    """Viewers that share these are asked about once."""
    is_admitted: Callable[[], bool]
    end: Callable[[], None]
    sidebar: OpenSidebar | None = None
    keys: object = None
    """Their sign-ins and tokens, as last seen."""
    recheck_at: float = field(
        default_factory=lambda: time.monotonic() + RECHECK_SECONDS * random.uniform(0.5, 1)
    )


class Viewers:
    def __init__(self, store: Store, host: Host) -> None:
        self._store, self._host = store, host
        self._viewers: set[Viewer] = set()
        self._lock = threading.Lock()
        self._is_watching = self._is_closed = False

    @contextmanager
    def watching(self, viewer: Viewer) -> Iterator[None]:
        with self._lock:
            self._viewers.add(viewer)
            if not self._is_watching:
                self._is_watching = True
                threading.Thread(target=self._watch, name="envoy-viewers", daemon=True).start()
        if self._is_closed:
            viewer.end()
        try:
            yield
        finally:
            self._viewers.discard(viewer)

    def close(self) -> None:
        self._is_closed = True
        for viewer in self._viewers.copy():
            viewer.end()

    def _watch(self) -> None:
        sidebars = Sidebars(self._store, self._host)
        while True:
            time.sleep(_TICK_SECONDS)
            with self._lock:
                if not (viewers := list(self._viewers.copy())):
                    self._is_watching = False
                    return
            try:
                with suppress(*OUTAGES):
                    self._check_access(viewers)
                    sidebars.nudge_the_outdated([each.sidebar for each in viewers if each.sidebar])
            except Exception:
                log.exception("Open pages could not be checked")

    def _check_access(self, viewers: list[Viewer]) -> None:
        """Recheck at once after Envoy's own rows change, and ask the host periodically."""
        keys, users = defaultdict(list), {"users": list({each.person.id for each in viewers})}
        with self._store.peek() as session:
            for query in _KEYS:
                for row in session.connection().execute(query, users).all():
                    keys[row[0]].append(tuple(row))
        now, groups = time.monotonic(), defaultdict(list)
        for viewer in viewers:
            groups[viewer.credentials].append(viewer)
        for group in groups.values():
            current = keys[group[0].person.id]
            if any(each.keys != current or now >= each.recheck_at for each in group):
                is_admitted = group[0].is_admitted()
                for viewer in group:
                    if not is_admitted:
                        viewer.end()
                    viewer.keys, viewer.recheck_at = current, now + RECHECK_SECONDS

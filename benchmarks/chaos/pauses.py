"""An admin who pauses all writes every few seconds, and notes how long each pause surely held."""

import math
import random
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import select

from benchmarks.chaos.people import Api
from envoy_flask.db.store import OUTAGES, Store
from envoy_flask.db.tables.ledger import LedgerEntry

REASON = "This is a drill."
_GAP_SECONDS, _LENGTH_SECONDS = (3, 7), (1, 2)
_STRAGGLER_SECONDS = 20
_STARTED = select(LedgerEntry.call_id).filter_by(event="started")


@dataclass(frozen=True)
class Pause:
    answered_at: float
    lifted_at: float
    """Just before the request to resume was sent."""
    claimed: frozenset[str]
    """The calls that were under way by the answer. One may not have reached its tool yet."""


class Pauser:
    def __init__(self, api: Api, store: Store, rng: random.Random) -> None:
        self._api, self._store, self._rng = api, store, rng
        self.pauses: list[Pause] = []

    def pause_until(self, done: threading.Event) -> None:
        spans = self._api.notes.pauses
        while not done.wait(self._rng.uniform(*_GAP_SECONDS)):
            if not spans or spans[-1][1] < math.inf:
                spans.append((time.time(), math.inf))
            is_paused = self._api.ask("admin", "PUT", "/pause", {"reason": REASON})[0] == 200
            if is_paused:
                # With no database, nothing says which calls were under way.
                with suppress(*OUTAGES):
                    self._hold()
            if self.resume() > 1:
                # A request that got no answer may sit in a frozen process, and end the next pause.
                done.wait(_STRAGGLER_SECONDS)
            elif is_paused:
                # After any other round a pause may hold on, so its span stays open.
                spans[-1] = spans[-1][0], time.time()

    def resume(self) -> int:
        """Gives the number of tries."""
        for tries in range(1, 10):
            if self._api.ask("admin", "DELETE", "/pause")[0] in (200, 204):
                return tries
            time.sleep(0.2)
        return tries

    def _hold(self) -> None:
        answered_at = time.time()
        with self._store.read() as session:
            claimed = frozenset(session.scalars(_STARTED))
        time.sleep(self._rng.uniform(*_LENGTH_SECONDS))
        self.pauses.append(Pause(answered_at, time.time(), claimed))

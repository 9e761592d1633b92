"""The sweep: hands out work that nobody took, and settles what has died or run out of time.

Every process sweeps. Each finding is checked again under its caller's lock, so they cannot clash.
"""

import logging
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from sqlalchemy import and_, exists, func, null, or_, select

from envoy_flask.config import Settings
from envoy_flask.db.states import CallState
from envoy_flask.db.store import OUTAGES, Store
from envoy_flask.db.tables.base import Clock
from envoy_flask.db.tables.call import Call, SerialKey
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.db.tables.pause import Pause
from envoy_flask.db.tables.replay import Attempt, Replay
from envoy_flask.db.transactions import Superseded
from envoy_flask.errors import Missing
from envoy_flask.jobs.job import REPLAY_THREADS, Handler, Job
from envoy_flask.jobs.leases import Leases

log = logging.getLogger(__name__)

_STEPS = (
    select(Message.id, Message.chat_id, Message.lane, Chat.user_id, Chat.owner)
    .add_columns(Message.status, Message.lease_until, Message.lease_token, Clock().label("now"))
    .join(Chat, Chat.id == Message.chat_id)
    .where(
        or_(
            Message.status == "queued",
            and_(Message.status == "running", Message.lease_until < Clock()),
        )
    )
    .order_by(Message.id)
)
_KEY_IS_HELD = exists().where(SerialKey.key == Call.serial_key, SerialKey.lease_until > Clock())
_IS_FROZEN = Call.has_status("pending") & exists().where(
    Pause.covers(Call.owner), Pause.at < Call.deadline
)
_CALLS = (
    select(
        Call.id, func.coalesce(Call.chat_id, Call.direct_id), Call.tool, Call.user_id, Call.owner
    )
    .add_columns(Call.status, Call.lease_until, Call.lease_token, Clock().label("now"))
    .add_columns(Call.deadline, _KEY_IS_HELD.label("is_in_line"))
    .where(
        Call.has_status("pending", "queued", "running") | (Call.state == CallState.UNKNOWN),
        or_(
            Call.state == CallState.QUEUED,
            and_(Call.state == CallState.UNKNOWN, Call.due_at < Clock()),
            Call.lease_until < Clock(),
            and_(Call.deadline < Clock(), ~_IS_FROZEN),
        ),
    )
    .order_by(Call.created_at, Call.position)
)
_PLACE = func.row_number().over(partition_by=Attempt.replay_id, order_by=Attempt.position)
_OPEN_ATTEMPTS = (
    select(Attempt.id, Attempt.replay_id, null().label("tool"), Replay.user_id, Replay.owner)
    .add_columns(Attempt.status, Attempt.lease_until, Attempt.lease_token, Clock().label("now"))
    .add_columns(_PLACE.label("place"))
    .join(Replay, Replay.id == Attempt.replay_id)
    .where(Attempt.status.in_(("queued", "running")))
    .where(or_(Attempt.status == "queued", Attempt.lease_until < Clock()))
    .subquery()
)
# A replay may have thousands of attempts, of which only the next few could start.
_ATTEMPTS = (
    select(_OPEN_ATTEMPTS)
    .where(_OPEN_ATTEMPTS.c.place <= 2 * REPLAY_THREADS)
    .order_by(_OPEN_ATTEMPTS.c.place)
)


class Sweep:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        leases: Leases,
        offer_all: Callable[[Sequence[Job], Collection[Job]], None],
    ) -> None:
        """`offer_all` gets the jobs that wait, and those of them whose serial key is taken."""
        self._settings, self._store, self._leases = settings, store, leases
        self._offer_all = offer_all
        self.handlers: dict[str, Handler] = {}
        self._suspects: dict[tuple[Job, datetime | None], datetime] = {}

    def run(self) -> None:
        with self._store.peek() as session:
            steps, calls, attempts = (
                session.connection().execute(each).all() for each in (_STEPS, _CALLS, _ATTEMPTS)
            )
        found = [(_job("step", row), row) for row in steps]
        found += [(_job("replay", row), row) for row in attempts]
        found += [
            (_job("verify" if row.status == "unknown" else "call", row), row) for row in calls
        ]

        suspects, self._suspects = self._suspects, {}
        # After an outage every lease looks dead. A living holder gets a moment to renew.
        grace = min(self._settings.lease_seconds / 2, 2)
        waiting, in_line, own = [], set(), self._leases.tokens()
        for job, row in found:
            if row.status in ("queued", "unknown"):
                waiting.append(job)
                if job.kind == "call" and row.is_in_line:
                    in_line.add(job)
            elif job.kind == "call" and passed(row.deadline, row.now):
                self.recover(job)
            elif row.lease_token not in own:
                key = (job, row.lease_until)
                since = self._suspects[key] = suspects.get(key, row.now)
                if (row.now - since).total_seconds() >= grace:
                    self.recover(job)
        self._offer_all(waiting, in_line)

    def recover(self, job: Job) -> None:
        self._settle(job, self.handlers[job.kind].recover)

    def give_up(self, job: Job, cause: str) -> None:
        if handler := self.handlers[job.kind].give_up:
            self._settle(job, handler, cause)

    def _settle(self, job: Job, how: Callable[..., None], *args: str) -> None:
        try:
            with suppress(Superseded, Missing):
                how(job, *args)
        except OUTAGES:
            raise
        except Exception:
            # One job that cannot be settled must not keep the sweep from the others.
            log.exception("chat=%s %s=%s could not be settled", job.caller_id, job.kind, job.id)


def _job(kind: Any, row: Any) -> Job:
    return Job(kind, *(str(value or "") for value in row[:5]))


def passed(moment: datetime | None, now: datetime) -> bool:
    return moment is not None and moment <= now

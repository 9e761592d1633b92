"""The sweep: hands out work that nobody took, and settles what has died or run out of time.

Every process sweeps. Each finding is checked again under its caller's lock, so they cannot clash.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from sqlalchemy import and_, exists, or_, select
from sqlalchemy.orm import lazyload, load_only

from envoy_flask.config import Settings
from envoy_flask.db.store import OUTAGES, Store, database_now
from envoy_flask.db.tables.base import Clock
from envoy_flask.db.tables.call import Call, SerialKey
from envoy_flask.db.tables.chat import Message
from envoy_flask.db.transactions import Superseded
from envoy_flask.errors import Missing
from envoy_flask.jobs.job import Handler, Job

log = logging.getLogger(__name__)

_STEPS = (
    select(Message)
    .where(
        or_(
            Message.status == "queued",
            and_(Message.status == "running", Message.lease_until < Clock()),
        )
    )
    .options(load_only(Message.chat_id, Message.status, Message.lease_until, Message.lane))
    .order_by(Message.id)
)
_KEY_IS_HELD = exists().where(SerialKey.key == Call.serial_key, SerialKey.lease_until > Clock())
_CALLS = (
    select(Call)
    .where(
        Call.status.in_(("pending", "queued", "running", "unknown")),
        or_(
            and_(Call.status == "queued", ~Call.held, ~_KEY_IS_HELD),
            Call.verify_at < Clock(),
            Call.lease_until < Clock(),
            Call.deadline < Clock(),
        ),
    )
    .options(
        load_only(
            Call.chat_id,
            Call.direct_id,
            Call.tool,
            Call.user_id,
            Call.status,
            Call.lease_until,
            Call.deadline,
        ),
        lazyload(Call.decisions),
    )
    .order_by(Call.created_at, Call.position)
)


class Sweep:
    def __init__(self, settings: Settings, store: Store, offer: Callable[[Job], bool]) -> None:
        self._settings, self._store, self._offer = settings, store, offer
        self.handlers: dict[str, Handler] = {}
        self._suspects: dict[tuple[Job, datetime | None], datetime] = {}

    def run(self) -> None:
        with self._store.read() as session:
            steps, calls = session.scalars(_STEPS).all(), session.scalars(_CALLS).all()
            if not steps and not calls:
                return
            now = database_now(session)

        suspects, self._suspects = self._suspects, {}
        # After an outage every lease looks dead. A living holder gets a moment to renew.
        grace = min(self._settings.lease_seconds / 2, 2)
        rows: list[Message | Call] = [*steps, *calls]
        for row in rows:
            job = Job.of(row)
            if row.status in ("queued", "unknown"):
                self._offer(job)
            elif isinstance(row, Call) and passed(row.deadline, now):
                self.recover(job)
            else:
                key = (job, row.lease_until)
                since = self._suspects[key] = suspects.get(key, now)
                if (now - since).total_seconds() >= grace:
                    self.recover(job)

    def recover(self, job: Job) -> None:
        try:
            with suppress(Superseded, Missing):
                self.handlers[job.kind].recover(job)
        except OUTAGES:
            raise
        except Exception:
            # One job that cannot be settled must not keep the sweep from the others.
            log.exception("chat=%s %s=%s could not be settled", job.caller_id, job.kind, job.id)


def passed(moment: datetime | None, now: datetime) -> bool:
    return moment is not None and moment <= now

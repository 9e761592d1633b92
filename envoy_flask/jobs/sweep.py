"""The sweep: hands out work that nobody took, and settles what has died or run out of time.

Every process sweeps. Each finding is checked again under the chat's lock, so they cannot clash.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING

from sqlalchemy import and_, or_, select
from sqlalchemy.orm import lazyload, load_only

from envoy_flask.calls import transitions
from envoy_flask.calls.transitions import Cause
from envoy_flask.chats import turns
from envoy_flask.db.store import OUTAGES, database_now
from envoy_flask.db.tables.base import Clock
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Message
from envoy_flask.db.transactions import Change, Superseded, changing
from envoy_flask.errors import Missing
from envoy_flask.jobs.job import Job
from envoy_flask.usage import charging

if TYPE_CHECKING:
    from envoy_flask.runtime import Runtime

log = logging.getLogger(__name__)

_STEPS = (
    select(Message)
    .where(
        or_(
            Message.status == "queued",
            and_(Message.status == "running", Message.lease_until < Clock()),
        )
    )
    .options(load_only(Message.chat_id, Message.status, Message.lease_until))
    .order_by(Message.id)
)
_CALLS = (
    select(Call)
    .where(
        Call.status.in_(("pending", "queued", "running")),
        or_(
            and_(Call.status == "queued", ~Call.held),
            Call.lease_until < Clock(),
            Call.deadline < Clock(),
        ),
    )
    .options(
        load_only(
            Call.chat_id, Call.tool, Call.user_id, Call.status, Call.lease_until, Call.deadline
        ),
        lazyload(Call.decisions),
    )
    .order_by(Call.message_id, Call.position)
)


class Sweep:
    def __init__(self, rt: "Runtime") -> None:
        self._rt = rt
        self._suspects: dict[tuple[Job, datetime | None], datetime] = {}

    def run(self) -> None:
        with self._rt.store.read() as session:
            steps, calls = session.scalars(_STEPS).all(), session.scalars(_CALLS).all()
            if not steps and not calls:
                return
            now = database_now(session)

        found: list[tuple[Job, Message | Call]] = [(Job.for_step(step), step) for step in steps]
        found += [(Job.for_call(call), call) for call in calls]
        suspects, self._suspects = self._suspects, {}
        # After an outage every lease looks dead. A living holder gets a moment to renew.
        grace = min(self._rt.settings.lease_seconds / 2, 2)
        for job, row in found:
            if row.status == "queued":
                self._rt.runner.offer(job)
            elif isinstance(row, Call) and _passed(row.deadline, now):
                self._settle(job, _end_overdue_call)
            else:
                key = (job, row.lease_until)
                since = self._suspects[key] = suspects.get(key, now)
                if (now - since).total_seconds() >= grace:
                    self.recover(job)

    def recover(self, job: Job) -> None:
        """Deal with a job whose lease has run out."""
        if job.kind == "step":
            charging.warm_up()
        self._settle(job, _recover_step if job.kind == "step" else _recover_call)

    def _settle(self, job: Job, write: Callable[[Change, Job], None]) -> None:
        try:
            with suppress(Superseded, Missing), changing(self._rt, job.chat_id) as change:
                write(change, job)
        except OUTAGES:
            raise
        except Exception:
            # One chat that cannot be settled must not keep the sweep from the others.
            log.exception("chat=%s %s=%s could not be settled", job.chat_id, job.kind, job.id)


def _passed(moment: datetime | None, now: datetime) -> bool:
    return moment is not None and moment <= now


def _recover_step(change: Change, job: Job) -> None:
    message = change.session.get(Message, int(job.id))
    if message is None or not _passed(message.lease_until, change.now):
        raise Superseded
    turns.charge(change, message, None)
    turns.step_broke_off(change, message)


def _recover_call(change: Change, job: Job) -> None:
    call = change.session.get(Call, job.id)
    if call is None or not _passed(call.lease_until, change.now):
        raise Superseded
    call.deaths += 1
    died = "The process that was running the call died"
    harmless = call.access == "read" and not call.demands
    if harmless and call.deaths <= turns.SECOND_CHANCES and not change.chat.stopping:
        call.end_lease()
        transitions.move(change, call, "queued", "requeued", Cause(reason=f"{died}."))
    else:
        transitions.give_up(change, call, died, harmless=harmless)
    turns.advance(change, call.message_id)


def _end_overdue_call(change: Change, job: Job) -> None:
    call = change.session.get(Call, job.id)
    if call is None or not _passed(call.deadline, change.now):
        raise Superseded
    if call.status == "pending":
        transitions.expire(change, call)
    else:
        transitions.time_out(change, call)
    turns.advance(change, call.message_id)

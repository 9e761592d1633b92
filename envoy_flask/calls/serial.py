"""Serial keys: calls that share one run one at a time, across callers and processes.

A job takes the key before it asks the rules, and gives it up when its thread ends. A call that
finds it taken stays `queued`.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from sqlalchemy import and_, delete, or_, select
from sqlalchemy.orm import Session

from envoy_flask.calls.services import CallServices
from envoy_flask.db.store import OUTAGES, advisory_lock, database_now
from envoy_flask.db.tables.call import Call, SerialKey
from envoy_flask.db.transactions import Superseded, Transaction
from envoy_flask.jobs.job import Job
from envoy_flask.jobs.leases import Lease


@contextmanager
def holding_key(services: CallServices, call: Call) -> Iterator[Lease | None]:
    """Raises `Superseded` if the call has to wait. Gives None for a call with no key."""
    if call.serial_key is None:
        yield None
        return
    lease = Lease(Job.of(call), services.settings.lease_seconds, is_of_key=True)
    _take(services, call, call.serial_key, lease)
    try:
        with services.leases.tending(lease):
            yield lease
    finally:
        # A key that cannot be given up now runs out by itself.
        with suppress(*OUTAGES):
            _give_up(services, call, lease)


def require_key(tx: Transaction, call: Call, lease: Lease | None) -> None:
    """At the claim: nobody else has held the key since the rules were asked."""
    if lease:
        row = tx.session.get(SerialKey, call.serial_key, with_for_update=True)
        if row is None or row.lease_token != lease.token:
            raise Superseded
        row.lease_until = tx.after(lease.seconds)


def turn_came_at(session: Session, call: Call, queued_at: datetime, pause: timedelta) -> datetime:
    """When a queued call had nothing left to wait for among its step's serial calls.

    Only time that those spent running or waiting for a person counts. If the line stood still for
    longer than `pause`, as it does across a restore, the answer is when it stopped.
    """
    if not call.serial or call.message_id is None:
        return queued_at
    earlier = select(Call).where(Call.message_id == call.message_id, Call.position < call.position)
    since = queued_at
    for ahead in session.scalars(earlier.order_by(Call.position)):
        if ahead.line != call.line or ahead.finished_at is None:
            continue
        began = min(filter(None, [ahead.asked_at, ahead.started_at, ahead.finished_at]))
        if began - since > pause:
            break
        # A call that was given up on keeps its token, and was last seen alive when it started.
        was_lost = ahead.status == "unknown" or ahead.lease_token is not None
        since = max(since, (ahead.started_at or began) if was_lost else ahead.finished_at)
    return since


def _take(services: CallServices, call: Call, key: str, lease: Lease) -> None:
    asked_before = and_(
        Call.status == "queued",
        ~Call.held,
        Call.message_id == (call.message_id or 0),
        Call.position < call.position,
    )
    # A call that the API's client runs has no job to hold its key.
    ahead = select(Call.id).where(
        Call.serial_key == key, or_(Call.status == "running", asked_before)
    )
    with services.store.write() as session:
        advisory_lock(session, f"serial:{key}")
        now, row = database_now(session), session.get(SerialKey, key, with_for_update=True)
        if (row and row.lease_until > now) or session.scalar(ahead.limit(1)):
            raise Superseded
        until = now + timedelta(seconds=lease.seconds)
        session.merge(SerialKey(key=key, lease_token=lease.token, lease_until=until))


def _give_up(services: CallServices, call: Call, lease: Lease) -> None:
    in_line = select(Call).where(
        Call.serial_key == call.serial_key, Call.status == "queued", ~Call.held, Call.id != call.id
    )
    with services.store.write() as session:
        session.execute(delete(SerialKey).where(SerialKey.lease_token == lease.token))
        following = session.scalar(in_line.order_by(Call.created_at, Call.position).limit(1))
    if following:
        services.dispatch(Job.of(following))

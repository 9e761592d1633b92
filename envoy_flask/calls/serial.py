"""Serial keys: calls that share one run one at a time, across callers and processes.

A job takes the key before it asks the rules, and gives it up when its thread ends. A call that
finds it taken stays `queued`.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from sqlalchemy import and_, delete, or_, select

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

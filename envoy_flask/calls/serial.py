"""Serial keys: calls that share one run one at a time, across callers and processes.

Each caller queues only its first call with a key, and holds the later ones back, so they run in the
order asked and callers take turns. A job takes the key before it asks the rules, and gives it up
when its thread ends. A call that finds it taken stays queued.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta

from sqlalchemy import ColumnElement, delete, func, select

from envoy_flask.calls.services import CallServices
from envoy_flask.db.states import CallState
from envoy_flask.db.store import OUTAGES, advisory_lock, database_now
from envoy_flask.db.tables.call import Call, SerialKey
from envoy_flask.db.transactions import Superseded, Transaction
from envoy_flask.jobs.job import Job
from envoy_flask.jobs.leases import Lease


def is_behind(tx: Transaction, call: Call) -> bool:
    return bool(call.serial_key) and _is_behind(call, _line_of(tx))


def next_in_line(tx: Transaction) -> Call | None:
    """The held call that may be queued next, if any."""
    line = _line_of(tx)
    held = (call for call in line if call.state == CallState.HELD)
    return next((call for call in held if not _is_behind(call, line)), None)


def excuse_wait(tx: Transaction, ahead: Call, wait: timedelta) -> None:
    """Time behind a call that runs, or waits for a person, does not count as queued too long."""
    for call in _line_of(tx):
        if call.state == CallState.HELD and call.serial_key == ahead.serial_key:
            call.since = min(call.since + wait, tx.now)


def _line_of(tx: Transaction) -> Sequence[Call]:
    """The caller's unsettled serial calls, in the order asked."""
    line = select(Call).where(
        Call.has_status("pending", "queued", "running"),
        Call.serial_key.is_not(None),
        _is_of(tx.caller.id),
    )
    return tx.session.scalars(line.order_by(Call.created_at, Call.position, Call.id)).all()


def _is_of(caller_id: str) -> ColumnElement[bool]:
    return func.coalesce(Call.chat_id, Call.direct_id) == caller_id


def _is_behind(call: Call, line: Sequence[Call]) -> bool:
    """A call that waits for a person blocks only the later calls of its own step."""
    blocked_steps: set[int] = set()
    for other in line:
        if other is call:
            break
        if other.serial_key != call.serial_key:
            continue
        if other.status == "pending":
            if other.message_id is not None:
                blocked_steps.add(other.message_id)
        elif other.state != CallState.HELD or other.message_id not in blocked_steps:
            return True
    return call.message_id in blocked_steps


@contextmanager
def holding_key(services: CallServices, call: Call) -> Iterator[Lease | None]:
    """Raises `Superseded` if the call has to wait. Gives None for a call with no key."""
    if call.serial_key is None:
        yield None
        return
    lease = Lease(Job.of(call), services.settings.lease_seconds, is_of_key=True)
    _take(services, call.serial_key, lease)
    try:
        with services.leases.tending(lease):
            yield lease
    finally:
        # A key that cannot be given up now runs out by itself.
        with suppress(*OUTAGES):
            _give_up(services, call, lease)


def require_key(tx: Transaction, call: Call, lease: Lease | None) -> None:
    """At the claim, check that nobody else has held the key since the rules ran."""
    if lease:
        row = tx.session.get(SerialKey, call.serial_key, with_for_update=True)
        if row is None or row.lease_token != lease.token:
            raise Superseded
        row.lease_until = tx.after(lease.seconds)


def _take(services: CallServices, key: str, lease: Lease) -> None:
    # A call that the API's client runs has no job to hold its key.
    running = select(Call.id).where(Call.serial_key == key, Call.has_status("running"))
    with services.store.write() as session:
        advisory_lock(session, f"serial:{key}")
        now, row = database_now(session), session.get(SerialKey, key, with_for_update=True)
        if (row and row.lease_until > now) or session.scalar(running.limit(1)):
            raise Superseded
        until = now + timedelta(seconds=lease.seconds)
        session.merge(SerialKey(key=key, lease_token=lease.token, lease_until=until))


def _give_up(services: CallServices, call: Call, lease: Lease) -> None:
    queued = select(Call).filter_by(serial_key=call.serial_key, state=CallState.QUEUED)
    queued = queued.where(Call.id != call.id)
    with services.store.write() as session:
        session.execute(delete(SerialKey).where(SerialKey.lease_token == lease.token))
        # One person may have many callers, such as a conversation for each call.
        is_theirs = Call.user_id.is_not_distinct_from(call.user_id)
        in_turns = queued.order_by(is_theirs, _is_of(call.caller_id), Call.since)
        following = session.scalar(in_turns.limit(1))
    # The key is not reserved for it. If it found no thread, everyone else would wait at each turn.
    if following:
        services.dispatch(Job.of(following))

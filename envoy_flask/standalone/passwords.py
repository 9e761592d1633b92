"""Hashing and checking passwords, and throttling those who guess."""

import threading
from datetime import timedelta

from sqlalchemy import delete, func, select
from werkzeug.security import check_password_hash, generate_password_hash

from envoy_flask.db.store import advisory_lock, database_now
from envoy_flask.db.tables.account import Account, PasswordAttempt
from envoy_flask.db.tables.token import digest_of
from envoy_flask.errors import LimitReached
from envoy_flask.runtime import Runtime

SHORTEST = 8
LONGEST = 1024
_ACCOUNTS_PER_ADDRESS = 10

# A hash takes 32 MB, and a worker has over a thousand threads.
_hashing = threading.BoundedSemaphore(4)


def fault_in(password: str) -> str | None:
    if SHORTEST <= len(password) <= LONGEST:
        return None
    return f"A password needs from {SHORTEST} to {LONGEST:,} characters."


def hashed(password: str) -> str:
    with _hashing:
        return generate_password_hash(password)


def verify(rt: Runtime, name: str, account: Account | None, password: str, address: str) -> bool:
    """Raises `LimitReached`, even for the right password, after too many wrong ones."""
    attempt = _begin_attempt(rt, name, address)
    if account is None:
        # Takes as long as a check, so that the delay does not tell which names exist.
        hashed(password)
        return False
    with _hashing:
        if not check_password_hash(account.password_hash, password):
            return False
    with rt.store.write() as session:
        session.execute(delete(PasswordAttempt).where(PasswordAttempt.id == attempt.id))
    return True


def _begin_attempt(rt: Runtime, name: str, address: str) -> PasswordAttempt:
    """Counted before the check, so that guesses sent all at once are counted too."""
    limit = rt.settings.max_failed_sign_ins
    name_digest = digest_of(name)
    with rt.store.write() as session:
        advisory_lock(session, "password attempts")
        now = database_now(session)
        minute_ago = now - timedelta(minutes=1)
        session.execute(delete(PasswordAttempt).where(PasswordAttempt.at < minute_ago))
        counts = select(
            func.count(), func.count().filter(PasswordAttempt.name_digest == name_digest)
        )
        on_any, on_this = session.execute(counts.where(PasswordAttempt.address == address)).one()
        if on_this >= limit or on_any >= limit * _ACCOUNTS_PER_ADDRESS:
            raise LimitReached(
                "Too many wrong passwords (ENVOY_MAX_FAILED_SIGN_INS). Try again in a minute."
            )
        attempt = PasswordAttempt(name_digest=name_digest, address=address, at=now)
        session.add(attempt)
    return attempt

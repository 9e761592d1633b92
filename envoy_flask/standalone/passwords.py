"""Hashing and checking passwords, and throttling those who guess."""

import threading

from sqlalchemy import delete
from werkzeug.security import check_password_hash, generate_password_hash

from envoy_flask.db.tables.account import Account, PasswordAttempt
from envoy_flask.db.tables.token import digest_of
from envoy_flask.errors import LimitReached
from envoy_flask.runtime import Runtime
from envoy_flask.usage.rate_limits import MINUTE, RateLimiter

_ACCOUNTS_PER_ADDRESS = 10

# A hash takes 32 MB, and a worker has over a thousand threads.
_hashing = threading.BoundedSemaphore(4)


def hashed(password: str) -> str:
    with _hashing:
        return generate_password_hash(password)


def verify(rt: Runtime, name: str, account: Account | None, password: str, address: str) -> bool:
    """Raises `LimitReached`, even for the right password, after too many wrong ones."""
    attempt = _begin_attempt(rt, name, address)
    if account is None or not account.password_hash:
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
    with rt.store.write() as session:
        limiter = RateLimiter(session, PasswordAttempt.at, MINUTE, "password attempts")
        limiter.prune()
        attempt = PasswordAttempt(name_digest=digest_of(name), address=address, at=limiter.now)
        on_any = PasswordAttempt.address == address
        on_this = on_any & (PasswordAttempt.name_digest == attempt.name_digest)
        wait = limiter.minutes_to_wait
        if wait(limit, on_this) or wait(limit * _ACCOUNTS_PER_ADDRESS, on_any):
            raise LimitReached(
                "Too many wrong passwords (ENVOY_MAX_FAILED_SIGN_INS). Try again in a minute."
            )
        session.add(attempt)
    return attempt

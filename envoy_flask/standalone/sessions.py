"""Who is signed in. The cookie holds a random secret, and the database says whose it is."""

import secrets
from datetime import timedelta
from typing import Any

from flask import Flask, has_request_context, request, session
from flask.sessions import SecureCookieSessionInterface
from sqlalchemy import delete, select

from envoy_flask.db.store import Store, advisory_lock
from envoy_flask.db.tables.account import Account, SignIn
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.token import digest_of

_KEY = "envoy_sign_in"
_LIFETIME = timedelta(days=30)
_LIFETIME_WITHOUT_PASSWORD = timedelta(hours=12)

COOKIE_CONFIG: dict[str, Any] = {
    "SESSION_COOKIE_NAME": "envoy_session",
    "SESSION_COOKIE_SAMESITE": "Lax",
    "PERMANENT_SESSION_LIFETIME": _LIFETIME,
    # Otherwise a slow response would put an older cookie back over a newer one.
    "SESSION_REFRESH_EACH_REQUEST": False,
}


class Cookies(SecureCookieSessionInterface):
    """Secure wherever the browser speaks HTTPS, and sent only below the proxy's prefix."""

    def get_cookie_secure(self, app: Flask) -> bool:
        public_url = app.extensions["envoy"].settings.public_url or ""
        over_https = has_request_context() and request.is_secure
        return over_https or public_url.startswith("https:") or super().get_cookie_secure(app)

    def get_cookie_path(self, app: Flask) -> str:
        return (has_request_context() and request.script_root) or "/"


def current_account(store: Store, *, passwords_are_on: bool) -> Account | None:
    if _KEY not in session:
        return None
    live = [SignIn.digest == digest_of(session[_KEY]), SignIn.expires_at > utc_now()]
    if not passwords_are_on:
        live.append(~SignIn.by_password)
    with store.peek() as db:
        return db.scalar(select(Account).join(SignIn).where(*live))


def begin(store: Store, account: Account, *, by_password: bool = True) -> None:
    """Sign in as `account`, unless its password or link has been replaced since it was loaded."""
    end(store)
    secret = secrets.token_urlsafe(32)
    with store.write() as db:
        advisory_lock(db, "accounts")
        db.execute(delete(SignIn).where(SignIn.expires_at <= utc_now()))
        fresh = db.get_one(Account, account.id)
        if not fresh.is_active or fresh.password_hash != account.password_hash:
            return
        if fresh.oidc_subject != account.oidc_subject:
            return
        expires_at = utc_now() + (_LIFETIME if by_password else _LIFETIME_WITHOUT_PASSWORD)
        db.add(
            SignIn(
                digest=digest_of(secret),
                account_id=account.id,
                expires_at=expires_at,
                by_password=by_password,
            )
        )
    session[_KEY] = secret
    session.permanent = True


def end(store: Store) -> None:
    if _KEY in session:
        with store.write() as db:
            db.execute(delete(SignIn).where(SignIn.digest == digest_of(session[_KEY])))
    session.clear()

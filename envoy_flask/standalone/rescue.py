"""The way back in when single sign-on fails: a code from the command line that works once."""

from datetime import timedelta

from itsdangerous import BadData, URLSafeTimedSerializer

from envoy_flask.db.store import advisory_lock
from envoy_flask.db.tables.account import Account
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.change import record_change
from envoy_flask.errors import BadInput
from envoy_flask.person import SHARED_OWNER
from envoy_flask.runtime import Runtime

_LIFETIME = timedelta(minutes=15)
_REFUSED = "That code is wrong, used or over 15 minutes old. Make a new one."


def code_for(rt: Runtime, account: Account) -> str:
    if not account.is_active:
        raise BadInput(f"{account.name} is disabled.")
    return _signer(rt).dumps([account.id, _stamp(account)])


def redeem(rt: Runtime, code: str) -> Account:
    try:
        account_id, stamp = _signer(rt).loads(code.strip(), int(_LIFETIME.total_seconds()))
    except BadData:
        raise BadInput(_REFUSED, field="code") from None
    with rt.store.write() as session:
        advisory_lock(session, "accounts")
        account = session.get(Account, account_id)
        if account is None or not account.is_active or _stamp(account) != stamp:
            raise BadInput(_REFUSED, field="code")
        account.revision += 1
        account.confirmed_at = utc_now()
        after = {"signed in": "with a code from the command line"}
        record_change(session, SHARED_OWNER, None, "user", account.id, {}, after)
    return account


def _stamp(account: Account) -> str:
    """Changes when a code is used, and differs for a later account of the same name."""
    return f"{account.revision} {account.created_at.timestamp()}"


def _signer(rt: Runtime) -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(rt.secret_keys[0], salt="envoy rescue")

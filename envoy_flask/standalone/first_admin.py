"""The link that creates the first admin.

Its code is signed, so any worker can check it, and it is spent once there is an admin. It rides
in the URL's fragment, which a browser never sends, so it reaches no server's or proxy's log.
"""

from datetime import timedelta

from itsdangerous import BadData, TimestampSigner

from envoy_flask.db.tables.account import Account
from envoy_flask.errors import BadInput
from envoy_flask.runtime import Runtime
from envoy_flask.standalone import accounts

_LIFETIME = timedelta(days=1)


def is_needed(rt: Runtime) -> bool:
    if not rt.settings.password_sign_in:
        return False
    with rt.store.read() as session:
        return not accounts.has_admin(session)


def invitation(rt: Runtime, server_url: str) -> str | None:
    """What to print at start-up, if there is no admin."""
    if not is_needed(rt):
        return None
    site = rt.settings.public_url or server_url
    code = _signer(rt).sign("admin").decode()
    what = "this link" if site else "this path on the server"
    return f"To create the first admin, open {what}. It works once:\n\n    {site}/setup#{code}\n"


def create(rt: Runtime, code: str, name: str, password: str) -> Account:
    """`code` may be the whole link."""
    try:
        _signer(rt).unsign(code.rpartition("#")[2].strip(), int(_LIFETIME.total_seconds()))
    except BadData:
        raise BadInput(
            "That is not the link that the server printed, or it is over a day old. "
            "Restart the server for a new one.",
            field="code",
        ) from None
    return accounts.add(rt.store, name, password, "admin", first=True)


def _signer(rt: Runtime) -> TimestampSigner:
    return TimestampSigner(rt.secret_keys[0], salt="envoy first admin")

"""What `doctor` says of the ledger's seal."""

from collections.abc import Iterator
from datetime import timedelta

from envoy_flask.audit.seal_check import last_check
from envoy_flask.db.seal.chain import tip_of
from envoy_flask.db.store import database_now
from envoy_flask.operations.findings import Finding, failure, fine, warning
from envoy_flask.runtime import Runtime

_OVERDUE = timedelta(days=2)


def check_seal(rt: Runtime) -> Iterator[Finding]:
    with rt.store.read() as session:
        tip, check, now = tip_of(session), last_check(session), database_now(session)
    run = f"Run: {rt.command} ledger verify"
    if check is None:
        is_overdue = tip is not None and now - tip.began > _OVERDUE
        yield (warning if is_overdue else fine)(f"The ledger's seal has not been checked. {run}")
        return
    when = f"{check.at:%Y-%m-%d %H:%M} UTC"
    if check.faults:
        yield failure(f"The ledger did not match its seal at {when}. {check.first_fault} {run}")
    elif tip is None:
        yield failure(f"The ledger's seal has been deleted since {when}. Restore a backup.")
    elif now - check.at > _OVERDUE:
        yield warning(f"The ledger's seal was last checked at {when}. {run}")
    else:
        yield fine(f"The ledger matched its seal at {when}. Sealed since {tip.began:%Y-%m-%d}.")

"""Denying the waiting calls of an ended token, and ending grants whose giver lost the role."""

import logging
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import Connection, Executable, bindparam, exists, or_, select

from envoy_flask.calls import backlogs
from envoy_flask.calls.applying import apply
from envoy_flask.calls.services import CallServices
from envoy_flask.db.store import OUTAGES
from envoy_flask.db.tables.base import Clock
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.grant import IN_FORCE, Grant
from envoy_flask.db.tables.token import Token, has_passed
from envoy_flask.errors import Missing
from envoy_flask.jobs import periodic
from envoy_flask.tools.gate_values import Deny

log = logging.getLogger(__name__)

_GIVERS_CHECKED_EVERY = timedelta(seconds=5)
_WAITING = ("pending", "queued")
_TOKEN = select(Token.expires_at).where(Token.id == bindparam("token"))
_HAS_LIVE_TOKEN = exists().where(
    Token.id == Call.token_id, or_(Token.expires_at.is_(None), Token.expires_at > Clock())
)
_OF_ENDED_TOKENS = select(Call.direct_id, Call.id, Call.token_id).where(
    Call.has_status(*_WAITING), Call.token_id.is_not(None), ~_HAS_LIVE_TOKEN
)


def run(services: CallServices) -> None:
    """Polled every few seconds in each process: no event reports an expiry or a lost role."""
    _deny(services, _OF_ENDED_TOKENS)
    with services.store.peek() as session:
        givers = session.scalars(select(Grant.giver_id).where(IN_FORCE).distinct()).all()

    def check_givers() -> bool:
        for giver_id in givers:
            _check_giver(services, giver_id)
        return False

    if givers:
        periodic.do_when_due(services.store, "grants", check_givers, _GIVERS_CHECKED_EVERY)


def deny_calls_of_ended_tokens(services: CallServices) -> None:
    """For whoever has just ended one. A long backlog is left to `run`, and to the claims."""
    _deny(services, _OF_ENDED_TOKENS.limit(backlogs.AT_ONCE))


def _deny(services: CallServices, calls: Executable) -> None:
    with services.store.peek() as session:
        found = session.execute(calls).all()
    for caller_id, call_id, token_id in found:
        with suppress(Missing), services.locked(caller_id or "") as tx:
            call = tx.session.get(Call, call_id)
            denial = token_denial(tx.session.connection(), token_id)
            if call and call.status in _WAITING and denial:
                apply(tx, call, denial)


def token_denial(connection: Connection, token_id: str | None) -> Deny | None:
    token = connection.execute(_TOKEN, {"token": token_id}).first()
    if token and not has_passed(token.expires_at):
        return None
    end = "has expired" if token else "was revoked"
    return Deny(f"The token that made this call {end}.", "token")


def _check_giver(services: CallServices, giver_id: str) -> None:
    with services.app_context():
        try:
            giver = services.host.load(giver_id)
        except OUTAGES:
            raise
        except Exception:
            # The others are still to be checked, and this one is asked about before any use.
            log.exception("The giver of a standing approval could not be loaded")
            return
    services.people.end_lapsed_grants(giver_id, giver)

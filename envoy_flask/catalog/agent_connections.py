"""The life of an agent that connects by URL: its code, its token and each refresh.

A connection is one agent token. Its row stays while its secrets change, and so do its calls.
"""

import secrets
from datetime import timedelta

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from envoy_flask.catalog import agent_clients
from envoy_flask.db.store import Store
from envoy_flask.db.tables.base import new_id, utc_now
from envoy_flask.db.tables.change import hold_history
from envoy_flask.db.tables.oauth import AuthorizationCode, RegisteredClient
from envoy_flask.db.tables.preference import Preferences, preferences_of
from envoy_flask.db.tables.token import Token, digest_of, new_secret

CODE_LIFE = timedelta(minutes=5)
ACCESS_LIFE = timedelta(hours=1)
IDLE_LIFE = timedelta(days=30)


def keep_code(store: Store, code: AuthorizationCode) -> None:
    code.expires_at = utc_now() + CODE_LIFE
    with store.write() as session:
        session.execute(delete(AuthorizationCode).where(AuthorizationCode.expires_at < utc_now()))
        session.execute(update(RegisteredClient).filter_by(id=code.client_id).values(allowed=True))
        session.add(code)


def live_code(store: Store, secret: str, client_id: str) -> AuthorizationCode | None:
    """Used or not: only a caller who also has its verifier may end a connection by replay."""
    found = select(AuthorizationCode).filter_by(digest=digest_of(secret), client_id=client_id)
    with store.peek() as session:
        return session.scalar(found.where(AuthorizationCode.expires_at > utc_now()))


def redeem(store: Store, code: AuthorizationCode) -> tuple[str, str] | None:
    """The access and refresh tokens of a new connection. None if the code is no longer good."""
    with store.write() as session:
        # A change of settings takes this too, so it cannot miss a token that is being made.
        hold_history(session, code.owner)
        stored = session.get(AuthorizationCode, code.digest, with_for_update=True)
        settings = preferences_of(session, code.owner)
        if stored is None or agent_clients.refusal(settings, code.client_id, code.redirect_uri):
            return None
        if stored.token_id:
            session.execute(delete(Token).filter_by(id=stored.token_id))
            return None
        family, stored.token_id = secrets.token_urlsafe(24), new_id()
        token = Token(
            id=stored.token_id,
            user_id=code.user_id,
            label=code.label,
            owner=code.owner,
            toolsets=[code.toolset],
            client_id=code.client_id,
            redirect_uri=code.redirect_uri,
            resource=code.resource,
            family_digest=digest_of(family),
        )
        issued = _renew(token, family)
        session.add(token)
        return issued


def connection_of(store: Store, refresh_token: str) -> Token | None:
    """The connection that this refresh token is of, be it the newest or an old one."""
    family = digest_of(_family_of(refresh_token))
    with store.peek() as session:
        token = session.scalar(select(Token).filter_by(family_digest=family))
    return None if token is None or token.has_expired else token


def rotate(store: Store, token_id: str, refresh_token: str) -> tuple[str, str] | None:
    """New access and refresh tokens. An old one has two holders, so it ends the connection."""
    with store.write() as session:
        token = session.get(Token, token_id, with_for_update=True)
        if token and token.refresh_digest == digest_of(refresh_token):
            return _renew(token, _family_of(refresh_token))
        session.execute(delete(Token).filter_by(id=token_id))
        return None


def end_those_kept_out(session: Session, settings: Preferences) -> None:
    connected = select(Token).where(Token.owner == settings.owner, Token.client_id.is_not(None))
    for token in session.scalars(connected).all():
        if agent_clients.refusal(settings, token.client_id or "", token.redirect_uri or ""):
            session.delete(token)


def _renew(token: Token, family: str) -> tuple[str, str]:
    # Every refresh token of a connection begins alike, so an old one is known without being kept.
    access, refresh = new_secret(), f"{family}.{secrets.token_urlsafe(32)}"
    token.digest, token.refresh_digest = digest_of(access), digest_of(refresh)
    token.secret_expires_at, token.expires_at = utc_now() + ACCESS_LIFE, utc_now() + IDLE_LIFE
    return access, refresh


def _family_of(refresh_token: str) -> str:
    return refresh_token.partition(".")[0]

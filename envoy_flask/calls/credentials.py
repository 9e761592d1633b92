"""Keeping people's credentials: storing, signing in, refreshing, and waking the calls that wait."""

import hmac
import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.orm import Session

from envoy_flask.calls import backlogs, pausing
from envoy_flask.calls.applying import Cause, apply
from envoy_flask.calls.services import CallServices
from envoy_flask.db.encryption import Unreadable
from envoy_flask.db.states import CallState
from envoy_flask.db.store import advisory_lock, database_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.credential import StoredCredential
from envoy_flask.db.transactions import Superseded, Transaction
from envoy_flask.errors import BadInput, Missing
from envoy_flask.person import Person
from envoy_flask.plugins.inventory import Inventory
from envoy_flask.tools.credentials import Credential, Json
from envoy_flask.tools.errors import Forbidden, ToolError, log_fault
from envoy_flask.tools.gate_values import Run
from envoy_flask.tools.masking import secrets_of
from envoy_flask.tools.token_answers import has_token

PAGE = "/connections"
_TOKEN_CHARS = 10_000
_REFRESH_SECONDS = 45
_EARLY_SECONDS = 60


@dataclass(frozen=True)
class Declared:
    credential: Credential
    plugin: str
    settings: Any


def declared_in(inventory: Inventory) -> dict[str, Declared]:
    """The plugins' credentials by key. If two use one key, the first by name wins."""
    found: dict[str, Declared] = {}
    for plugin in sorted(inventory.plugins, key=lambda plugin: plugin.name):
        for tool in plugin.tools:
            if credential := tool.safeguards.credential:
                found.setdefault(credential.key, Declared(credential, plugin.name, plugin.settings))
    return found


def find(services: CallServices, person: Person, key: str) -> Declared:
    services.catalog.registry.wait_for(None, services.catalog.disabled_plugins(person.owner))
    if found := declared_in(services.catalog.inventory(person.owner)).get(key):
        return found
    raise Missing("No tool asks for such a credential.")


def connected(services: CallServices, person: Person) -> dict[str, StoredCredential]:
    theirs = select(StoredCredential).filter_by(user_id=person.id, owner=person.owner)
    with services.store.read() as session:
        return {row.key: row for row in session.scalars(theirs) if row.sealed_tokens}


def paste(services: CallServices, person: Person, key: str, value: str) -> None:
    credential, value = find(services, person, key).credential, value.strip()
    if credential.signs_in:
        raise BadInput(f"{credential.name} is connected by signing in, on the Connections page.")
    if not (0 < len(value) <= _TOKEN_CHARS and value.isprintable()):
        problem = f"Paste the token as one line of up to {_TOKEN_CHARS:,} characters."
        raise BadInput(problem, field="value")
    connect(services, person, credential, {"access_token": value})


def begin_sign_in(
    services: CallServices, person: Person, key: str, redirect_uri: str, back: str
) -> str:
    """The address to send the person to. Raises `ToolError` if the service fails."""
    found = find(services, person, key)
    if not found.credential.signs_in:
        raise BadInput(f"{found.credential.name} is connected by pasting a token.")
    begun = found.credential.begin(found.settings, redirect_uri) | {"back": back}
    if not begun["url"].startswith(("https://", "http://")):
        raise ToolError(f"{found.credential.name} gave no web address to sign in at.")
    with services.store.write() as session:
        _locked_row(session, person, key).sealed_sign_in = _sealed(services, begun)
    return str(begun["url"])


def way_back(services: CallServices, person: Person, key: str) -> str | None:
    """The `back` of the sign-in that this person has begun and not finished."""
    with services.store.read() as session, suppress(Unreadable):
        row = session.get(StoredCredential, (person.id, person.owner, key))
        if begun := _opened(services, row and row.sealed_sign_in):
            return str(begun["back"])
    return None


def finish_sign_in(
    services: CallServices, person: Person, key: str, state: str, callback_url: str
) -> None:
    """The OAuth state is single-use and tied to this person."""
    found = find(services, person, key)
    with services.store.write() as session:
        row, begun = _locked_row(session, person, key), None
        with suppress(Unreadable):
            begun = _opened(services, row.sealed_sign_in)
        if not begun or not hmac.compare_digest(begun["state"].encode(), state.encode()):
            raise BadInput("This sign-in is not the one that you last began. Connect again.")
        row.sealed_sign_in = None
    tokens = found.credential.finish(found.settings, begun, callback_url)
    if not has_token(tokens):
        raise ToolError(f"{found.credential.name} gave no token.")
    connect(services, person, found.credential, tokens)


def remove(services: CallServices, person: Person, key: str) -> None:
    theirs = delete(StoredCredential).filter_by(user_id=person.id, owner=person.owner, key=key)
    with services.store.write() as session:
        session.execute(theirs)


def token_for(services: CallServices, person: Person, found: Declared) -> str | None:
    """None if they have to connect. Raises `ToolError` if it cannot be had just now."""
    key, name = (person.id, person.owner, found.credential.key), found.credential.name
    give_up = time.monotonic() + _REFRESH_SECONDS + 5
    while time.monotonic() < give_up:
        with services.store.read() as session:
            row = session.get(StoredCredential, key)
        try:
            tokens = _opened(services, row and row.sealed_tokens)
        except Unreadable:
            raise ToolError(f"The stored token for {name} cannot be read.") from None
        if row is None or tokens is None:
            return None
        # Version 0.2.0 could store an error in place of the token. A refresh mends that.
        if has_token(tokens) and time.time() < tokens.get("refresh_at", float("inf")):
            return str(tokens["access_token"])
        if _claim_refresh(services, person, row):
            return _refresh(services, person, found, row, tokens)
        time.sleep(0.05)
    raise ToolError(f"The sign-in with {name} could not be renewed in time.")


def mark_rejected(services: CallServices, user_id: str, owner: str, key: str, token: str) -> None:
    """The next call renews this token, or has the person connect. A newer token is left alone."""
    with services.store.write() as session, suppress(Unreadable):
        advisory_lock(session, f"credential:{user_id}:{key}")
        row = session.get(StoredCredential, (user_id, owner, key))
        tokens = _opened(services, row and row.sealed_tokens)
        if row and tokens and tokens.get("access_token") == token:
            row.sealed_tokens = _sealed(services, tokens | {"refresh_at": 0})


def is_connected(tx: Transaction, key: str) -> bool:
    """Check under the lock, so that someone who connects afterwards will wake this call."""
    advisory_lock(tx.session, f"credential:{tx.caller.user_id}:{key}")
    row = tx.session.get(StoredCredential, (tx.caller.user_id, tx.caller.owner, key))
    return bool(row and row.sealed_tokens)


def _claim_refresh(services: CallServices, person: Person, seen: StoredCredential) -> bool:
    with services.store.write() as session:
        row, now = _locked_row(session, person, seen.key), database_now(session)
        if row.sealed_tokens != seen.sealed_tokens or (row.refreshing_until or now) > now:
            return False
        row.refreshing_until = now + timedelta(seconds=_REFRESH_SECONDS)
    return True


def _refresh(
    services: CallServices, person: Person, found: Declared, seen: StoredCredential, old: Json
) -> str | None:
    sealed, fresh = seen.sealed_tokens, None
    try:
        fresh = _renewed(found, old) if old.get("refresh_token") else None
        sealed = _sealed(services, _timed(fresh)) if fresh else None
    finally:
        with services.store.write() as session:
            row = _locked_row(session, person, seen.key)
            # Unless the person has connected again or disconnected meanwhile.
            if row.connected_at == seen.connected_at:
                row.sealed_tokens, row.refreshing_until = sealed, None
    return str(fresh["access_token"]) if fresh else None


def _renewed(found: Declared, old: Json) -> Json | None:
    """None only if the grant is dead. Any other failure raises `ToolError`."""
    name = found.credential.name
    try:
        fresh = found.credential.refresh(found.settings, old)
        if not has_token(fresh):
            raise ToolError(f"{name} gave no token.")
    except Forbidden:
        return None
    except ToolError:
        raise
    except Exception as error:
        secrets = [str(old[key]) for key in ("access_token", "refresh_token") if old.get(key)]
        secrets += secrets_of(found.settings)
        reference = log_fault(f"Renewing the sign-in with {name}", error, secrets)
        raise ToolError(f"The sign-in with {name} broke off (reference {reference}).") from None
    return fresh | {"refresh_token": fresh.get("refresh_token") or old["refresh_token"]}


def _timed(tokens: Json) -> Json:
    """A token is renewed a little early, so that it does not run out in mid-call."""
    if not (end := tokens.get("expires_at")):
        return tokens
    early = min(_EARLY_SECONDS, (end - time.time()) / 2) if tokens.get("refresh_token") else 0
    return tokens | {"refresh_at": end - early}


def connect(services: CallServices, person: Person, credential: Credential, tokens: Json) -> None:
    with services.store.write() as session:
        row = _locked_row(session, person, credential.key)
        row.sealed_tokens, row.refreshing_until = _sealed(services, _timed(tokens)), None
        row.connected_at = database_now(session)
    wake(services, Call.owner == person.owner, Call.user_id == person.id, actor=person)


def wake(services: CallServices, *among: ColumnElement[bool], actor: Person | None = None) -> None:
    """Queue the calls whose account is now connected. Those that a pause would deny wait on."""
    waiting = select(Call.id).where(Call.state == CallState.CREDENTIAL, *among)
    with services.store.peek() as session:
        call_ids = session.scalars(waiting.order_by(Call.created_at, Call.position)).all()
    backlogs.work_through(services, call_ids, partial(_wake_each, services, actor))


def _wake_each(services: CallServices, actor: Person | None, call_ids: Sequence[str]) -> None:
    for call_id in call_ids:
        with services.store.peek() as session:
            seen = session.get(Call, call_id)
        if seen is None or not (needs := seen.dialogue.needs):
            continue
        with services.app_context():
            if pausing.holding(services, seen):
                continue
        with suppress(Missing, Superseded), services.locked(seen.caller_id) as tx:
            call = tx.session.get(Call, seen.id)
            if call is None or call.state != CallState.CREDENTIAL:
                raise Superseded
            if call.dialogue.needs != needs or not is_connected(tx, needs["key"]):
                raise Superseded
            cause = Cause(actor, rule="credential", reason=f"{needs['label']} is connected.")
            apply(tx, call, Run(), cause)


def _locked_row(session: Session, person: Person, key: str) -> StoredCredential:
    advisory_lock(session, f"credential:{person.id}:{key}")
    row = session.get(StoredCredential, (person.id, person.owner, key))
    if row is None:
        session.add(row := StoredCredential(user_id=person.id, owner=person.owner, key=key))
    return row


def _sealed(services: CallServices, value: Json) -> str:
    return services.keyring().encrypt(json.dumps(value))


def _opened(services: CallServices, sealed: Any) -> Json | None:
    return dict(json.loads(services.keyring().decrypt(sealed))) if sealed else None

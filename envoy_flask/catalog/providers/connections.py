"""An operator's changes to providers and their keys. Their models are in `provider_models`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import TYPE_CHECKING

from sqlalchemy import delete, update
from sqlalchemy.orm import Session

from envoy_flask.catalog.providers.forms import Form, read_connection, refuse
from envoy_flask.db.encryption import Keyring
from envoy_flask.db.store import advisory_lock
from envoy_flask.db.tables.provider import StoredModel, StoredProvider
from envoy_flask.errors import BadInput, Conflict, Missing
from envoy_flask.providers.http.provider import WireProvider
from envoy_flask.providers.presets import PRESETS, Preset

if TYPE_CHECKING:
    from envoy_flask.runtime import Runtime


@contextmanager
def changing(rt: "Runtime") -> Iterator[Session]:
    with rt.store.write() as session:
        advisory_lock(session, "providers")
        yield session


def find(rt: "Runtime", key: str) -> WireProvider:
    if provider := rt.models.sources().providers.get(key):
        return provider
    raise Missing("There is no such provider.")


def stored(rt: "Runtime", key: str) -> StoredProvider | None:
    with rt.store.read() as session:
        return session.get(StoredProvider, key)


def free_key(rt: "Runtime", preset: Preset) -> str:
    stem, taken = "local" if preset.key == "compatible" else preset.key, _taken(rt)
    candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(key for key in candidates if key not in taken)


def add(rt: "Runtime", preset: Preset, form: Form) -> str:
    faults: dict[str, str] = {}
    key = form.get("key", "").strip().lower()
    if not re.fullmatch(r"[a-z][a-z0-9-]{0,39}", key):
        faults["key"] = "Use up to 40 letters, digits and hyphens, beginning with a letter."
    elif key in _taken(rt):
        faults["key"] = f"This name is taken. {free_key(rt, preset)} is free."
    connection = read_connection(form, preset, faults)
    if preset.needs_key and not connection.api_key:
        faults["api_key"] = f"{preset.label} needs a key."
    refuse(faults)
    with changing(rt) as session:
        if session.get(StoredProvider, key):
            raise BadInput("This name is taken.", field="key")
        # Models of a provider that left the environment may hold headers meant for it alone.
        session.execute(delete(StoredModel).where(StoredModel.provider == key))
        session.add(
            StoredProvider(
                key=key,
                preset=preset.key,
                protocol=connection.protocol,
                label=connection.label,
                base_url=connection.base_url,
                sealed_key=_sealed(rt, connection.api_key),
            )
        )
    return key


def edit(rt: "Runtime", key: str, form: Form) -> list[str]:
    """Save the connection. Returns the models whose extra headers a new address has cleared.

    A secret is never sent to an address other than the one that it was entered for.
    """
    with changing(rt) as session:
        row = _row(session, key)
        if form.get("revision") != row.revision:
            raise Conflict(
                f"Someone changed this provider meanwhile; its address is now {row.base_url}. "
                "Your entries are below. Save again to replace theirs."
            )
        faults: dict[str, str] = {}
        preset = PRESETS[row.preset]
        connection = read_connection(form, preset, faults)
        moved = connection.base_url != row.base_url
        keeps_key = not connection.api_key and (preset.needs_key or "remove_key" not in form)
        if moved and keeps_key and row.sealed_key:
            faults["api_key"] = "The address has changed, so enter the key again."
        refuse(faults)
        row.label, row.protocol = connection.label, connection.protocol
        row.base_url = connection.base_url
        if not keeps_key:
            row.sealed_key = _sealed(rt, connection.api_key)
        if not moved:
            return []
        with_headers = (StoredModel.provider == key) & StoredModel.sealed_headers.is_not(None)
        cleared = update(StoredModel).where(with_headers).values(sealed_headers=None)
        return list(session.scalars(cleared.returning(StoredModel.name)))


def remove(rt: "Runtime", key: str) -> None:
    with changing(rt) as session:
        session.delete(_row(session, key))
        session.execute(delete(StoredModel).where(StoredModel.provider == key))


def _row(session: Session, key: str) -> StoredProvider:
    if row := session.get(StoredProvider, key):
        return row
    raise Missing("There is no such provider, or it is set in the environment.")


def _sealed(rt: "Runtime", secret: str) -> str | None:
    return Keyring(rt.secret_keys).encrypt(secret) if secret else None


def _taken(rt: "Runtime") -> set[str]:
    """A provider that ENVOY_MODELS names but the environment leaves unusable may be added."""
    sources = rt.models.sources()
    working = {key for key, provider in sources.providers.items() if not provider.fault}
    return {"new", *working, *sources.stored, *rt.models.plugin_keys()}

"""An operator's changes to providers and their keys. Their models are in `models`."""

from collections.abc import Mapping
from itertools import count

from sqlalchemy import delete, update
from sqlalchemy.orm import Session

from envoy_flask.catalog.providers.forms import Connection, NewConnection
from envoy_flask.catalog.providers.history import changing, connection_fields
from envoy_flask.catalog.providers.offered import OfferedModels
from envoy_flask.db.tables.provider import StoredModel, StoredProvider
from envoy_flask.errors import BadInput, Missing
from envoy_flask.person import Person
from envoy_flask.providers.http.provider import WireProvider
from envoy_flask.providers.presets import PRESETS, Preset
from envoy_flask.saves import NEW_SECRET, changed_fields, differs, read_opened


def find(offered: OfferedModels, key: str) -> WireProvider:
    if provider := offered.sources().providers.get(key):
        return provider
    raise Missing("There is no such provider.")


def stored(offered: OfferedModels, key: str) -> StoredProvider | None:
    with offered.store.read() as session:
        return session.get(StoredProvider, key)


def free_key(offered: OfferedModels, preset: Preset) -> str:
    stem, taken = "local" if preset.key == "compatible" else preset.key, _taken(offered)
    candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(key for key in candidates if key not in taken)


def add(offered: OfferedModels, operator: Person, preset: Preset, form: Mapping[str, str]) -> str:
    connection = NewConnection.from_form(
        form,
        preset=preset,
        taken=_taken(offered),
        free=free_key(offered, preset),
        key_needed=lambda _: preset.needs_key and f"{preset.label} needs a key",
    )
    key = connection.key
    with changing(offered, operator) as session:
        if session.get(StoredProvider, key):
            raise BadInput("This name is taken.", field="key")
        # Models of a provider that left the environment may hold headers meant for it alone.
        session.execute(delete(StoredModel).where(StoredModel.provider == key))
        session.add(
            StoredProvider(
                key=key,
                preset=preset.key,
                protocol=connection.protocol,
                label=connection.label or preset.label,
                base_url=connection.base_url,
                sealed_key=_sealed(offered, connection.api_key),
            )
        )
    return key


def edit(offered: OfferedModels, operator: Person, key: str, form: Mapping[str, str]) -> list[str]:
    """Save the connection. Returns the models whose extra headers a new address has cleared.

    A secret is never sent to an address other than the one that it was entered for.
    """
    with changing(offered, operator) as session:
        row = _row(session, key)
        opened, saved = read_opened(form), connection_fields(row)
        preset = PRESETS[row.preset]
        keeps_key = preset.needs_key or "remove_key" not in form

        def key_needed(base_url: str | None) -> str:
            moves = base_url != row.base_url and differs(base_url, opened.get("base_url"))
            is_stale = keeps_key and row.sealed_key and moves
            return "The address has changed, so enter the key again" if is_stale else ""

        connection = Connection.from_form(form, preset=preset, key_needed=key_needed)
        posted = connection.model_dump(exclude={"api_key"})
        posted["label"] = connection.label or preset.label
        if connection.api_key or not keeps_key:
            posted["key"] = NEW_SECRET if connection.api_key else None
        relies_on = ["base_url"] if connection.api_key else []
        values = saved | changed_fields(opened, posted, saved, relies_on)
        row.label, row.protocol = values["label"], values["protocol"]
        row.base_url = values["base_url"]
        if values["key"] != saved["key"]:
            row.sealed_key = _sealed(offered, connection.api_key)
        if row.base_url == saved["base_url"]:
            return []
        with_headers = (StoredModel.provider == key) & StoredModel.sealed_headers.is_not(None)
        cleared = update(StoredModel).where(with_headers).values(sealed_headers=None)
        return list(session.scalars(cleared.returning(StoredModel.name)))


def remove(offered: OfferedModels, operator: Person, key: str) -> None:
    with changing(offered, operator) as session:
        session.delete(_row(session, key))
        session.execute(delete(StoredModel).where(StoredModel.provider == key))


def _row(session: Session, key: str) -> StoredProvider:
    if row := session.get(StoredProvider, key):
        return row
    raise Missing("There is no such provider, or it is set in the environment.")


def _sealed(offered: OfferedModels, secret: str) -> str | None:
    return offered.env.keyring().encrypt(secret) if secret else None


def _taken(offered: OfferedModels) -> set[str]:
    """A provider that ENVOY_MODELS names but the environment leaves unusable may be added."""
    sources = offered.sources()
    working = {key for key, provider in sources.providers.items() if not provider.fault}
    return {"new", *working, *sources.stored, *offered.plugin_keys()}

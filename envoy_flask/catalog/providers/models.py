"""An operator's changes to a provider's models: listing, enabling, options and the default."""

import json
import math
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from envoy_flask.catalog.providers.forms import ModelSettings, is_model_name
from envoy_flask.catalog.providers.history import changing, model_fields
from envoy_flask.catalog.providers.offered import OfferedModels
from envoy_flask.db.encryption import Unreadable
from envoy_flask.db.tables.provider import StoredModel, StoredProvider
from envoy_flask.errors import BadInput, Conflict, Missing
from envoy_flask.person import Person
from envoy_flask.providers import Cancel, Model, Request, UserMessage
from envoy_flask.providers.http.provider import WireProvider
from envoy_flask.saves import NEW_SECRET, Values, changed_fields, read_opened

_MAX_LISTED = 2000
_TRIAL_SECONDS = 45


def models_of(offered: OfferedModels, provider: WireProvider) -> list[StoredModel]:
    """Its rows, and unsaved ones for what only the environment names. Those in use come first."""
    sources = offered.sources()
    with offered.store.read() as session:
        rows = _rows(session, provider)
    for key, _, name in (id.partition(":") for id in sources.from_environment):
        if key == provider.key and name not in rows:
            rows[name] = _new_row(provider, provider.describe(name))
    return sorted(rows.values(), key=lambda row: (row.id not in sources.offered, row.name))


def find(offered: OfferedModels, provider: WireProvider, name: str) -> StoredModel:
    for row in models_of(offered, provider):
        if row.name == name:
            return row
    raise Missing("This provider has no such model.")


def refresh(offered: OfferedModels, operator: Person, provider: WireProvider) -> int:
    """Store the provider's own list, and say how long it is. May raise `ProviderError`."""
    listed = {m.name: m for m in provider.list_models()[:_MAX_LISTED] if is_model_name(m.name)}
    with changing(offered, operator) as session:
        rows = _rows(session, provider)
        for name, model in listed.items():
            if name not in rows:
                session.add(_new_row(provider, model))
            elif not rows[name].edited:
                _describe(rows[name], model)
        for name, row in rows.items():
            if not (name in listed or row.enabled or row.edited or row.is_default):
                session.delete(row)
    return len(listed)


def add(offered: OfferedModels, operator: Person, provider: WireProvider, name: str) -> None:
    """For a model that the provider does not list."""
    if not is_model_name(name):
        raise BadInput("Enter the model's name as the provider writes it.", field="name")
    with changing(offered, operator) as session:
        _row(session, provider, name).enabled = True


def enable(
    offered: OfferedModels,
    operator: Person,
    provider: WireProvider,
    chosen: Collection[str],
    opened: Values,
) -> None:
    """Each model's tick is a field of its own."""
    with changing(offered, operator) as session:
        rows = _rows(session, provider)
        if gone := sorted(set(chosen) - rows.keys() - opened.keys()):
            raise Conflict(f"{gone[0]} is no longer listed, so nothing was saved. Add it by name.")
        posted = {name: name in chosen for name in rows}
        for name, ticked in changed_fields(opened, posted, ticks(rows.values())).items():
            rows[name].enabled = ticked
            rows[name].is_default &= ticked


def ticks(rows: Iterable[StoredModel]) -> dict[str, bool]:
    return {row.name: True for row in rows if row.enabled}


def choose_default(offered: OfferedModels, operator: Person, model_id: str, owner: str) -> None:
    choice = offered.find(model_id, owner)
    with changing(offered, operator) as session:
        session.execute(update(StoredModel).where(StoredModel.is_default).values(is_default=False))
        row = session.get(StoredModel, (choice.provider.key, choice.model.name))
        if row is None:
            row = StoredModel(provider=choice.provider.key, name=choice.model.name)
            session.add(_describe(row, choice.model))
        row.is_default = True


def edit(
    offered: OfferedModels,
    operator: Person,
    provider: WireProvider,
    name: str,
    form: Mapping[str, str],
) -> None:
    settings = ModelSettings.from_form(form, preset=provider.preset)
    opened, posted = read_opened(form), settings.model_dump(exclude={"headers"})
    if settings.headers:
        # Headers are entered for the address that the provider had when the form was opened.
        posted |= {"headers": NEW_SECRET, "address": opened.get("address")}
    elif "remove_headers" in form:
        posted["headers"] = None
    assumed = _new_row(provider, provider.describe(name))
    with changing(offered, operator) as session:
        row = session.get(StoredModel, (provider.key, name)) or assumed
        saved = form_fields(row, session.get(StoredProvider, provider.key))
        changed = changed_fields(opened, posted, saved, relies_on=["address"])
        merged = settings.model_copy(update=saved | changed | {"headers": {}})
        if merged.max_output and merged.max_output >= (merged.context_window or math.inf):
            problem = "The output limit must be smaller than the context window"
            raise BadInput(f"{problem}, and someone else has changed one.", field="max_output")
        for column, value in merged.columns.items():
            setattr(row, column, value)
        row.edited = True
        if settings.headers:
            row.sealed_headers = offered.env.keyring().encrypt(json.dumps(settings.headers))
        elif "headers" in changed:
            row.sealed_headers = None
        session.add(row)


def form_fields(row: StoredModel, connection: StoredProvider | None) -> dict[str, Any]:
    return model_fields(row) | {"address": connection and connection.base_url}


def header_names(offered: OfferedModels, row: StoredModel) -> list[str]:
    with suppress(Unreadable):
        if row.sealed_headers:
            return list(json.loads(offered.env.keyring().decrypt(row.sealed_headers)))
    return []


def try_out(provider: WireProvider, name: str) -> None:
    """Ask for one word, with the model's saved options. May raise `ProviderError`."""
    options = replace(provider.describe(name).options, web_search=False)
    question = (UserMessage("Reply with the one word OK."),)
    request = Request(name, "", question, options=options, silence_seconds=_TRIAL_SECONDS)
    list(provider.stream(replace(request, max_reply_seconds=_TRIAL_SECONDS), Cancel()))


def _rows(session: Session, provider: WireProvider) -> dict[str, StoredModel]:
    rows = session.scalars(select(StoredModel).where(StoredModel.provider == provider.key))
    return {row.name: row for row in rows}


def _row(session: Session, provider: WireProvider, name: str) -> StoredModel:
    row = session.get(StoredModel, (provider.key, name))
    if row is None:
        session.add(row := _new_row(provider, provider.describe(name)))
    return row


def _new_row(provider: WireProvider, model: Model) -> StoredModel:
    return _describe(StoredModel(provider=provider.key, name=model.name, options={}), model)


def _describe(row: StoredModel, model: Model) -> StoredModel:
    row.label, row.context_window = model.label[:100], model.context_window
    row.tools, row.images, row.pdfs = model.tools, model.images, model.pdfs
    return row

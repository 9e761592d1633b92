"""An operator's changes to a provider's models: listing, enabling, options and the default."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from envoy_flask.catalog.providers.connections import changing
from envoy_flask.catalog.providers.forms import ModelSettings, is_model_name
from envoy_flask.catalog.providers.offered import OfferedModels
from envoy_flask.db.encryption import Unreadable
from envoy_flask.db.tables.provider import StoredModel
from envoy_flask.errors import BadInput, Conflict, Missing
from envoy_flask.forms import merge_fields
from envoy_flask.providers import Cancel, Model, Request, UserMessage
from envoy_flask.providers.http.provider import WireProvider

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


def refresh(offered: OfferedModels, provider: WireProvider) -> int:
    """Store the provider's own list, and say how long it is. May raise `ProviderError`."""
    listed = {m.name: m for m in provider.list_models()[:_MAX_LISTED] if is_model_name(m.name)}
    with changing(offered) as session:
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


def add(offered: OfferedModels, provider: WireProvider, name: str) -> None:
    """For a model that the provider does not list."""
    if not is_model_name(name):
        raise BadInput("Enter the model's name as the provider writes it.", field="name")
    with changing(offered) as session:
        _row(session, provider, name).enabled = True


def enable(
    offered: OfferedModels, provider: WireProvider, chosen: Collection[str], before: Collection[str]
) -> None:
    """Apply only what this operator ticked or unticked, so that another's changes survive."""
    with changing(offered) as session:
        for name, row in _rows(session, provider).items():
            if (name in chosen) != (name in before):
                row.enabled = name in chosen
                row.is_default &= row.enabled


def choose_default(offered: OfferedModels, model_id: str, owner: str) -> None:
    choice = offered.find(model_id, owner)
    with changing(offered) as session:
        session.execute(update(StoredModel).where(StoredModel.is_default).values(is_default=False))
        row = session.get(StoredModel, (choice.provider.key, choice.model.name))
        if row is None:
            row = StoredModel(provider=choice.provider.key, name=choice.model.name)
            session.add(_describe(row, choice.model))
        row.is_default = True


def edit(
    offered: OfferedModels, provider: WireProvider, name: str, form: Mapping[str, str]
) -> None:
    settings = ModelSettings.from_form(form, preset=provider.preset)
    assumed = _new_row(provider, provider.describe(name))
    with changing(offered) as session:
        saved = session.get(StoredModel, (provider.key, name))
        now = fields_of(saved or assumed)
        merged = merge_fields(form.get("opened"), settings.model_dump(exclude={"headers"}), now)
        settings = settings.model_copy(update=merged)
        if (
            saved
            and saved.edited
            and not form.get("opened")
            and form.get("revision") != saved.revision
        ):
            raise Conflict(
                "Someone changed this model meanwhile. Your entries are below. Save again to "
                "replace theirs."
            )
        row = saved or _row(session, provider, name)
        for column, value in settings.columns.items():
            setattr(row, column, value)
        row.edited = True
        if settings.headers:
            row.sealed_headers = offered.env.keyring().encrypt(json.dumps(settings.headers))
        elif "remove_headers" in form:
            row.sealed_headers = None


def fields_of(row: StoredModel) -> dict[str, Any]:
    """As `ModelSettings` has them, without the headers."""
    names = (name for name in ModelSettings.model_fields if name != "headers")
    return {name: getattr(row, name, row.options.get(name)) for name in names}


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

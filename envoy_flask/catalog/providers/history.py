"""The transaction in which an operator changes providers and models, and its history."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from envoy_flask.catalog.providers.forms import ModelSettings
from envoy_flask.catalog.providers.offered import OfferedModels
from envoy_flask.catalog.providers.sources import in_use
from envoy_flask.db.tables.change import hold_history, record_change
from envoy_flask.db.tables.provider import StoredModel, StoredProvider
from envoy_flask.person import Person
from envoy_flask.saves import (
    secret_stand_in,
)


@contextmanager
def changing(offered: OfferedModels, operator: Person) -> Iterator[Session]:
    with offered.store.write() as session:
        hold_history(session, None)
        before = _state(session, offered)
        yield session
        session.flush()
        after = _state(session, offered)
        for kind, name in dict.fromkeys([*before, *after]):
            old, new = before.get((kind, name)), after.get((kind, name))
            action = "added" if old is None else "removed" if new is None else "changed"
            record_change(session, None, operator, kind, name, old, new, action)


def connection_fields(row: StoredProvider) -> dict[str, Any]:
    fields = {name: getattr(row, name) for name in ("label", "base_url", "protocol")}
    return fields | {"key": secret_stand_in(row.sealed_key)}


def model_fields(row: StoredModel) -> dict[str, Any]:
    fields = {
        name: getattr(row, name, row.options.get(name)) for name in ModelSettings.model_fields
    }
    return fields | {"headers": secret_stand_in(row.sealed_headers)}


def _state(session: Session, offered: OfferedModels) -> dict[tuple[str, str], dict[str, Any]]:
    providers = session.scalars(select(StoredProvider))
    state = {("provider", row.key): connection_fields(row) for row in providers}
    for model in session.scalars(select(StoredModel).where(in_use(offered.env))):
        switches = {"enabled": model.enabled, "default": model.is_default}
        state["model", model.id] = model_fields(model) | switches
    return state

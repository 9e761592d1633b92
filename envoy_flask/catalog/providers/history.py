"""Recording what an operator changed about providers and models. No key or header is in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import select

from envoy_flask.catalog.providers.models import fields_of
from envoy_flask.catalog.providers.offered import OfferedModels
from envoy_flask.catalog.providers.sources import in_use
from envoy_flask.db.tables.change import record_change
from envoy_flask.db.tables.provider import StoredModel, StoredProvider
from envoy_flask.person import Person


@contextmanager
def recording(offered: OfferedModels, operator: Person) -> Iterator[None]:
    before = _state(offered)
    yield
    after = _state(offered)
    with offered.store.write() as session:
        for kind, name in dict.fromkeys([*before, *after]):
            old, new = before.get((kind, name)), after.get((kind, name))
            secrets = [each.pop("secret") for each in (old, new) if each]
            if len(set(secrets)) > 1:
                action = f"changed the {'key' if kind == 'provider' else 'headers'} of"
                record_change(session, None, operator, kind, name, None, {}, action)
            action = "added" if old is None else "removed" if new is None else "changed"
            record_change(session, None, operator, kind, name, old, new, action)


def _state(offered: OfferedModels) -> dict[tuple[str, str], dict[str, Any]]:
    state: dict[tuple[str, str], dict[str, Any]] = {}
    with offered.store.read() as session:
        for row in session.scalars(select(StoredProvider)):
            state["provider", row.key] = {
                "label": row.label,
                "address": row.base_url,
                "protocol": row.protocol,
                "secret": row.sealed_key,
            }
        for model in session.scalars(select(StoredModel).where(in_use(offered.env))):
            more = {
                "enabled": model.enabled,
                "default": model.is_default,
                "secret": model.sealed_headers,
            }
            state["model", model.id] = fields_of(model) | more
    return state

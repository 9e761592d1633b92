"""Building the providers that the environment and the database describe."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast
from urllib.parse import urlsplit

from sqlalchemy import ColumnElement, literal, select
from sqlalchemy.orm import Session

from envoy_flask.config import lookup
from envoy_flask.db.encryption import Keyring, Unreadable
from envoy_flask.db.tables.base import AnyText
from envoy_flask.db.tables.provider import StoredModel, StoredProvider
from envoy_flask.providers import Model, ProviderError
from envoy_flask.providers.http.provider import WireProvider
from envoy_flask.providers.messages import Options
from envoy_flask.providers.presets import PRESETS, Preset, Protocol
from envoy_flask.providers.protocols import PROTOCOLS


@dataclass(frozen=True)
class Environment:
    models: tuple[str, ...]
    """ENVOY_MODELS."""
    config: Mapping[str, Any]
    keyring: Callable[[], Keyring]


@dataclass(frozen=True)
class Sources:
    providers: dict[str, WireProvider]
    stored: frozenset[str]
    """The keys of the providers that are rows. A row replaces the environment's of its name."""
    from_environment: tuple[str, ...]
    offered: tuple[str, ...]
    default: str | None
    """An operator's choice, which overrides the order."""

    @staticmethod
    def advice_on_unknown(key: str) -> str:
        known = ", ".join(name for name in PRESETS if name != "compatible")
        return (
            f"ENVOY_MODELS names the provider {key!r}, which is unknown. Use one of {known}, "
            f"or set {_preset_named(key).variable_prefix}_BASE_URL for a compatible server."
        )


def load_sources(env: Environment, session: Session) -> Sources:
    rows = list(session.scalars(select(StoredProvider).order_by(StoredProvider.key)))
    order = (StoredModel.provider, StoredModel.name)
    model_rows = list(session.scalars(select(StoredModel).where(in_use(env)).order_by(*order)))

    providers = _from_environment(env)
    named = _named_models(env)
    providers |= {row.key: _from_row(env, row) for row in rows}
    # A plugin's model has a row only to be the default.
    default = next((row.id for row in model_rows if row.is_default), None)
    model_rows = [row for row in model_rows if row.provider in providers]

    models = defaultdict(list)
    for row in model_rows:
        provider, headers = providers[row.provider], {}
        try:
            headers = _headers(env, row)
        except Unreadable:
            provider.fault = _unreadable(f"extra headers of {row.id}")
        models[row.provider].append(_model(provider, row, headers))
    for key, described in models.items():
        providers[key].models = described

    offered = dict.fromkeys([*named, *(row.id for row in model_rows if row.enabled)])
    return Sources(providers, frozenset(row.key for row in rows), named, tuple(offered), default)


def in_use(env: Environment) -> ColumnElement[bool]:
    """Which model rows count. The others are only what a provider has listed."""
    # A list of plain values would have the statement's text put together at each use.
    ids = [literal(each, AnyText) for each in _named_models(env)]
    named = (StoredModel.provider + ":" + StoredModel.name).in_(ids)
    return StoredModel.enabled | StoredModel.edited | StoredModel.is_default | named


def is_http_url(address: str) -> bool:
    try:
        parts = urlsplit(address)
        whole = parts.scheme in {"http", "https"} and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(whole) and address.isprintable() and not set(address) & set(" ?#\\")


def _named_models(env: Environment) -> tuple[str, ...]:
    return env.models or tuple(
        f"{preset.key}:{name}"
        for preset in PRESETS.values()
        for name in preset.models
        if lookup(env.config, f"{preset.variable_prefix}_API_KEY")
    )


def _from_environment(env: Environment) -> dict[str, WireProvider]:
    named = [id.partition(":")[0] for id in env.models]
    providers = {}
    for key in dict.fromkeys([*named, *PRESETS]):
        preset = _preset_named(key)
        key_name, url_name = (f"{preset.variable_prefix}_{end}" for end in ("API_KEY", "BASE_URL"))
        api_key, base_url = (
            str(lookup(env.config, name) or "").strip() for name in (key_name, url_name)
        )
        if not (base_url or (key in PRESETS and (api_key or key in named))):
            continue
        provider = PROTOCOLS[preset.protocol](preset, base_url=base_url, api_key=api_key)
        if not is_http_url(provider.base_url):
            fix = f"Set {url_name} to the address of {preset.label}, with http:// or https://."
            provider.fault = ProviderError("invalid_request", fix)
        elif preset.needs_key and not (api_key or base_url):
            provider.fault = ProviderError("bad_key", f"{preset.label} has no key. Set {key_name}.")
        providers[key] = provider
    return providers


def _preset_named(key: str) -> Preset:
    if key in PRESETS and key != "compatible":
        return PRESETS[key]
    return replace(PRESETS["compatible"], key=key, label=key)


def _from_row(env: Environment, row: StoredProvider) -> WireProvider:
    preset = replace(PRESETS[row.preset], protocol=cast(Protocol, row.protocol))
    api_key, fault = "", None
    try:
        api_key = env.keyring().decrypt(row.sealed_key) if row.sealed_key else ""
    except Unreadable:
        fault = _unreadable(f"key of {row.label}")
    provider = PROTOCOLS[preset.protocol](
        preset, key=row.key, label=row.label, base_url=row.base_url, api_key=api_key
    )
    provider.fault = fault
    return provider


def _headers(env: Environment, row: StoredModel) -> dict[str, str]:
    sealed = row.sealed_headers
    return dict(json.loads(env.keyring().decrypt(sealed))) if sealed else {}


def _model(provider: WireProvider, row: StoredModel, headers: dict[str, str]) -> Model:
    assumed = provider.describe(row.name)
    is_guess = not row.edited and row.context_window == provider.preset.context_window
    return replace(
        assumed,
        label=row.label,
        tools=row.tools,
        images=row.images,
        pdfs=row.pdfs,
        context_window=assumed.context_window if is_guess else row.context_window,
        options=Options(**row.options, headers=headers),
    )


def _unreadable(what: str) -> ProviderError:
    return ProviderError(
        "bad_key",
        f"The stored {what} cannot be read: this process has a different secret key. Give every "
        "process the same one, put the former one in ENVOY_OLD_SECRET_KEYS, or enter the value "
        "again on the Providers page.",
    )

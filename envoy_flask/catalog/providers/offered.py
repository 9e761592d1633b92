"""The models that a chat may use: from the environment, from operators and from plugins."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import select

from envoy_flask.catalog.providers.sources import Environment, Sources, in_use, load_sources
from envoy_flask.db.store import Store
from envoy_flask.db.tables.provider import StoredModel, StoredProvider
from envoy_flask.errors import BadInput, SetupError
from envoy_flask.plugins.inventory import Inventory
from envoy_flask.plugins.registry import Registry
from envoy_flask.providers import Model, Provider


@dataclass(frozen=True)
class OfferedModel:
    provider: Provider
    model: Model

    @property
    def id(self) -> str:
        return f"{self.provider.key}:{self.model.name}"

    @property
    def label(self) -> str:
        return self.model.label or self.model.name


class OfferedModels:
    def __init__(
        self,
        store: Store,
        registry: Registry,
        env: Environment,
        inventory: Callable[[str], Inventory],
    ) -> None:
        self.store, self.env = store, env
        self._registry, self._inventory = registry, inventory
        models = select(StoredModel.revision).where(in_use(env))
        self._revisions = select(StoredProvider.revision).union_all(models)
        self._cached: tuple[frozenset[str], Sources] | None = None

    def sources(self) -> Sources:
        """Rebuilt only when a row has changed, in this process or another."""
        with self.store.glance() as connection:
            revisions = frozenset(connection.scalars(self._revisions))
        cached = self._cached
        if cached is None or cached[0] != revisions:
            with self.store.read() as session:
                cached = self._cached = (revisions, load_sources(self.env, session))
        return cached[1]

    def offered(self, owner: str) -> list[OfferedModel]:
        """The default comes first."""
        sources = self.sources()
        plugins = self._inventory(owner).providers
        providers: dict[str, Provider] = {**plugins, **sources.providers}
        choices = []
        for id in sources.offered:
            key, _, name = id.partition(":")
            if provider := providers.get(key):
                choices.append(OfferedModel(provider, provider.describe(name)))
        added = [
            OfferedModel(provider, model)
            for key, provider in plugins.items()
            if key not in sources.providers
            for model in provider.models
            if f"{key}:{model.name}" not in sources.offered
        ]
        choices += sorted(added, key=lambda choice: choice.model.demo)
        return sorted(choices, key=lambda choice: choice.id != sources.default)

    def default(self, owner: str) -> OfferedModel | None:
        return next(iter(self.offered(owner)), None)

    def find(self, model_id: str, owner: str) -> OfferedModel:
        key, _, name = model_id.partition(":")
        sources = self.sources()
        if model_id in sources.offered and key in sources.providers:
            return OfferedModel(sources.providers[key], sources.providers[key].describe(name))
        choices = self.offered(owner)
        for choice in choices:
            if choice.id == model_id:
                return choice
        others = ", ".join(choice.id for choice in choices[:8])
        fix = f"Choose one of {others}, or have" if others else "Have"
        raise BadInput(
            f"The model {model_id[:200]!r} is not offered. {fix} an operator enable it on the "
            "Providers page or in ENVOY_MODELS.",
            field="model",
        )

    def problems(self) -> list[str]:
        """What keeps a configured provider from working, each with its fix. Contacts no one."""
        sources = self.sources()
        faults = [
            provider.fault.message for provider in sources.providers.values() if provider.fault
        ]
        return [*self._unknown_providers(sources), *self._hidden_providers(sources), *faults]

    def check(self) -> None:
        """Raise `SetupError` if ENVOY_MODELS names a provider that does not exist."""
        for problem in self._unknown_providers(self.sources()):
            raise SetupError(problem)

    def warm_up(self) -> None:
        """Load what the offered models will need, so that no first message waits for it."""
        sources = self.sources()
        for key in {id.partition(":")[0] for id in sources.offered} & sources.providers.keys():
            sources.providers[key].warm_up()

    def plugin_keys(self) -> set[str]:
        """Of every plugin's providers, whichever owners get them."""
        return {each.key for plugin in self._registry.plugins for each in plugin.providers}

    def _hidden_providers(self, sources: Sources) -> list[str]:
        return [
            f"The configured provider {provider.key!r} hides the provider {provider.key!r} of the "
            f"plugin {plugin.name!r}. Remove it from the Providers page or the environment, or "
            "add it under another name."
            for plugin in self._registry.plugins
            for provider in plugin.providers
            if provider.key in sources.providers
        ]

    def _unknown_providers(self, sources: Sources) -> list[str]:
        named = dict.fromkeys(id.partition(":")[0] for id in self.env.models)
        others = [key for key in named if key not in sources.providers]
        return [sources.advice_on_unknown(key) for key in others if key not in self.plugin_keys()]

"""What chats and calls need to know of the catalog, as it is at the moment of asking."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from sqlalchemy import select

from envoy_flask.catalog.known_tools import KnownTools
from envoy_flask.catalog.providers.offered import OfferedModels
from envoy_flask.catalog.providers.sources import Environment
from envoy_flask.catalog.toolbox import Toolbox, Toolsets
from envoy_flask.db.owner_config import OwnerConfig
from envoy_flask.db.store import Store
from envoy_flask.db.tables.assistant import Assistant
from envoy_flask.db.tables.prompt import IS_NEWEST, Prompt, PromptVersion
from envoy_flask.errors import BadInput, NotAllowed
from envoy_flask.person import Person
from envoy_flask.plugins.inventory import Inventory
from envoy_flask.plugins.registry import Registry
from envoy_flask.tools.toolsets import Toolset, ToolsetError

_NOT_PUBLIC = "This assistant is not open to visitors."
_TOOLSETS_KEPT = 1000


@dataclass(frozen=True)
class ChatPlan:
    toolset: str | None = None
    model: str | None = None
    """None for the default."""
    assistant: str | None = None
    prompt_version_ids: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class _Resolved:
    """What a toolset comes to. It holds for as long as this configuration and this inventory do."""

    config: OwnerConfig
    inventory: Inventory
    key: str | None

    @property
    def _toolsets(self) -> Toolsets:
        return Toolsets(self.inventory, self.config.toolsets)

    @cached_property
    def toolbox(self) -> Toolbox:
        return self._toolsets.toolbox(self.key, self.config.rules)

    @cached_property
    def wanted_of_plugins(self) -> frozenset[str]:
        return frozenset(self._toolsets.mentions(self.key or "") - self.config.toolsets.keys())

    @cached_property
    def cycle(self) -> str | None:
        try:
            self._toolsets.tool_names(self.key or "")
        except ToolsetError as error:
            return str(error)
        return None


class Catalog:
    def __init__(self, store: Store, registry: Registry, environment: Environment) -> None:
        self.known_tools = KnownTools(store)
        self.store = store
        self.registry = registry
        self.models = OfferedModels(store, registry, environment, self.inventory)
        self._resolved = lru_cache(_TOOLSETS_KEPT)(_Resolved)

    def disabled_plugins(self, owner: str | None) -> frozenset[str]:
        return self.store.config(owner).disabled_plugins

    def inventory(self, owner: str | None, user_id: str | None = None) -> Inventory:
        """What the plugins offer this owner, or one of its people. With None: anyone."""
        inventory = self._offered(self.store.config(owner))
        return inventory if owner is None else inventory.seen_by(owner, user_id)

    def toolbox(self, owner: str, key: str | None, user_id: str | None = None) -> Toolbox:
        """An unknown, deleted or cyclic toolset has no tools.

        Without a `user_id` it lacks those that a server lists for one person.
        """
        config = self.store.config(owner)
        return self.with_pins(self._once_discovered(config, owner, user_id or "", key))

    def with_pins(self, toolbox: Toolbox) -> Toolbox:
        """The same, knowing which of its pinned tools have changed."""
        pinned = [tool for tool in toolbox.tools.values() if tool.safeguards.pinned]
        changed = self.known_tools.changes(pinned) if pinned else ()
        return replace(toolbox, changed=frozenset(change.name for change in changed))

    def toolset_with(self, person: Person, tool: str, among: Collection[str] | None = None) -> str:
        """The first of the person's toolsets that has the tool, for a request that names none."""
        config = self.store.config(person.owner)
        every = self._toolsets(config, person.owner)
        for key in every.keys:
            if _holds(person, every.roles(key)) and (among is None or key in among):
                theirs = self._once_discovered(config, person.owner, person.id, key)
                if tool in theirs.tools:
                    return key
        raise BadInput(f"None of your toolsets has the tool {tool[:100]!r}.", field="toolset")

    def _once_discovered(
        self, config: OwnerConfig, owner: str, user_id: str, key: str | None
    ) -> Toolbox:
        """A process that has just started would deny a tool that it is still discovering."""
        if key is not None:
            so_far = self.registry.inventory(config.disabled_plugins, config.name_choices)
            wanted = self._resolved(config, so_far, key).wanted_of_plugins
            self.registry.wait_for(wanted, config.disabled_plugins)
        return self._resolved(config, self._offered(config).seen_by(owner, user_id), key).toolbox

    def _toolsets(self, config: OwnerConfig, owner: str) -> Toolsets:
        return Toolsets(self._offered(config).seen_by(owner), config.toolsets)

    def _offered(self, config: OwnerConfig) -> Inventory:
        inventory = self.registry.inventory(config.disabled_plugins, config.name_choices)
        self.known_tools.meet(inventory)
        return inventory

    def plan_chat(
        self,
        person: Person,
        toolset: str | None = None,
        prompt: str | None = None,
        assistant: str | None = None,
        model: str | None = None,
        instructions: str = "",
    ) -> ChatPlan:
        """Turn a person's choices for a new chat into what it starts with, or refuse them."""
        config = self.store.config(person.owner)
        confined = person.is_visitor or _assistants_only(config, person)
        if not assistant:
            if confined:
                raise NotAllowed("Chats start from an assistant here. Choose one.")
            if toolset:
                self._check_toolset(config, person, toolset)
            pinned = self._pin(person.owner, [prompt], archived_too=False) if prompt else []
            return ChatPlan(toolset or None, model or None, None, pinned)

        found = config.assistants.get(assistant)
        if found is None and not person.is_visitor:
            raise BadInput(f"There is no assistant {assistant!r}.", field="assistant")
        if found is None:
            raise NotAllowed(_NOT_PUBLIC)
        _admit(person, found)
        overrides = {
            "toolset": toolset and toolset != found.toolset,
            "prompt": prompt,
            "model": model and model != found.model and (found.model or confined),
            "instructions": instructions.strip() and confined,
        }
        for choice, overridden in overrides.items():
            if overridden:
                message = f"The assistant {found.name!r} sets the {choice}. Leave that out."
                raise NotAllowed(message) if confined else BadInput(message, field=choice)
        if found.toolset and not person.is_visitor:
            roles = self._toolsets(config, person.owner).roles(found.toolset)
            _require(person, roles, f"The toolset {found.toolset!r}")
        pinned = self._pin(person.owner, found.prompts, archived_too=True)
        return ChatPlan(found.toolset, found.model or model or None, found.key, pinned)

    def plan_calls(self, person: Person, toolset: str) -> None:
        """Refuse a toolset that this person could not start a chat with."""
        self.plan_chat(person, toolset)

    def check_assistant(self, person: Person, key: str) -> None:
        """Refuse a person who may no longer use the assistant that their chat began with."""
        if found := self.assistant(person.owner, key):
            _admit(person, found)
        elif person.is_visitor:
            raise NotAllowed(_NOT_PUBLIC)

    def prompt_bodies(self, version_ids: Sequence[int]) -> list[str]:
        if not version_ids:
            return []
        pinned = select(PromptVersion).where(PromptVersion.id.in_(version_ids))
        with self.store.peek() as session:
            bodies = {version.id: version.body for version in session.scalars(pinned)}
        return [bodies[version_id] for version_id in version_ids]

    def toolsets_for(self, person: Person) -> list[Toolset]:
        toolsets = self._toolsets(self.store.config(person.owner), person.owner)
        return [toolsets.get(key) for key in toolsets.keys if _holds(person, toolsets.roles(key))]

    def prompts_for(self, person: Person) -> list[Prompt]:
        current = select(Prompt).where(Prompt.owner == person.owner, ~Prompt.archived)
        with self.store.peek() as session:
            return sorted(session.scalars(current), key=lambda prompt: prompt.name.casefold())

    def assistants_for(self, person: Person) -> list[Assistant]:
        config = self.store.config(person.owner)
        limits = {key: own.roles for key, own in config.toolsets.items()}
        usable = (
            assistant
            for assistant in config.assistants.values()
            if _holds(person, assistant.roles)
            and _holds(person, limits.get(assistant.toolset or "", ()))
            and (assistant.public or not person.is_visitor)
        )
        return sorted(usable, key=lambda assistant: assistant.name.casefold())

    def assistant(self, owner: str, key: str) -> Assistant | None:
        return self.store.config(owner).assistants.get(key)

    def assistants_only(self, person: Person) -> bool:
        """Whether this person must start chats from assistants. An admin never must."""
        return _assistants_only(self.store.config(person.owner), person)

    def _check_toolset(self, config: OwnerConfig, person: Person, key: str) -> None:
        toolsets = self._toolsets(config, person.owner)
        if key not in toolsets:
            self.registry.wait_for([key], config.disabled_plugins)
            toolsets = self._toolsets(config, person.owner)
        if key not in toolsets:
            raise BadInput(f"There is no toolset {key!r}.", field="toolset")
        _require(person, toolsets.roles(key), f"The toolset {key!r}")
        if cycle := self._resolved(config, toolsets.inventory, key).cycle:
            raise BadInput(f"{cycle} Ask an admin to correct it.", field="toolset")

    def _pin(self, owner: str, names: list[str], *, archived_too: bool) -> list[int]:
        newest = (
            select(Prompt.name, PromptVersion.id)
            .join(PromptVersion, IS_NEWEST)
            .where(Prompt.owner == owner, Prompt.name.in_(names))
        )
        with self.store.peek() as session:
            rows = session.execute(newest if archived_too else newest.where(~Prompt.archived))
            ids = {row.name: row.id for row in rows}
        for name in names:
            if name not in ids:
                raise BadInput(f"There is no prompt {name!r}, or it is archived.", field="prompt")
        return [ids[name] for name in names]


def _assistants_only(config: OwnerConfig, person: Person) -> bool:
    return config.preferences.assistants_only and not person.is_admin


def _holds(person: Person, roles: Collection[str]) -> bool:
    return not roles or not person.roles.isdisjoint(roles)


def _require(person: Person, roles: Collection[str], subject: str) -> None:
    if not _holds(person, roles):
        raise NotAllowed(f"{subject} is for people with the role {' or '.join(sorted(roles))}.")


def _admit(person: Person, assistant: Assistant) -> None:
    if person.is_visitor and not assistant.public:
        raise NotAllowed(_NOT_PUBLIC)
    _require(person, assistant.roles, f"The assistant {assistant.name!r}")

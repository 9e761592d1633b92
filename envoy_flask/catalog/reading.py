"""What chats need to know of the catalog.

Nothing is cached, so every worker obeys an edit at its next step or claim.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from envoy_flask.catalog.known_tools import KnownTools
from envoy_flask.catalog.providers.offered import OfferedModels
from envoy_flask.catalog.providers.sources import Environment
from envoy_flask.catalog.toolbox import Toolbox, Toolsets, gate_rule
from envoy_flask.db.store import Store
from envoy_flask.db.tables.assistant import Assistant
from envoy_flask.db.tables.plugin import NameChoice, PluginSwitch
from envoy_flask.db.tables.preference import preferences_of
from envoy_flask.db.tables.prompt import IS_NEWEST, Prompt, PromptVersion
from envoy_flask.db.tables.toolset import SavedToolset, ToolRule
from envoy_flask.db.together import Together
from envoy_flask.errors import BadInput, NotAllowed
from envoy_flask.person import Person
from envoy_flask.plugins.inventory import Inventory
from envoy_flask.plugins.registry import Registry
from envoy_flask.tools.toolsets import Toolset, ToolsetError

_NOT_PUBLIC = "This assistant is not open to visitors."

# These run several times a step, and building one costs more than running it.
_SWITCHES, _CHOICES = select(PluginSwitch.__table__), select(NameChoice.__table__)
_TOOLSETS = select(SavedToolset.__table__).where(SavedToolset.owner == bindparam("owner"))
_RULES = select(ToolRule.__table__).where(ToolRule.owner == bindparam("owner"))
_OF_PLUGINS = Together(_SWITCHES, _CHOICES)
_OF_TOOLS = Together(_SWITCHES, _CHOICES, _TOOLSETS, _RULES)


@dataclass(frozen=True)
class ChatPlan:
    toolset: str | None = None
    model: str | None = None
    """None for the default."""
    assistant: str | None = None
    prompt_version_ids: list[int] = field(default_factory=list)


class Catalog:
    def __init__(self, store: Store, registry: Registry, environment: Environment) -> None:
        self.known_tools = KnownTools(store)
        self.store = store
        self.registry = registry
        self.models = OfferedModels(store, registry, environment, self.inventory)

    def disabled_plugins(self, owner: str | None) -> frozenset[str]:
        with self.store.peek() as session:
            return _disabled(session.execute(_SWITCHES), owner)

    def inventory(self, owner: str | None, user_id: str | None = None) -> Inventory:
        """What the plugins offer this owner, or one of its people. With None: anyone."""
        with self.store.peek() as session:
            switches, choices = _OF_PLUGINS.read(session)
        inventory = self._offered(_disabled(switches, owner), dict(choices))
        return inventory if owner is None else inventory.seen_by(owner, user_id)

    def toolbox(self, owner: str, key: str | None, user_id: str | None = None) -> Toolbox:
        """An unknown, deleted or cyclic toolset has no tools.

        Without a `user_id` it lacks those that a server lists for one person.
        """
        with self.store.peek() as session:
            switches, chosen, toolsets, saved_rules = _OF_TOOLS.read(session, owner=owner)
        disabled, choices = _disabled(switches, owner), dict(chosen)
        own = {row.key: row for row in toolsets}
        rules = {row.tool: gate_rule(row) for row in saved_rules}
        if key is not None:
            # A process that has just started would deny a tool that it is still discovering.
            wanted = Toolsets(self.registry.inventory(disabled, choices), own).mentions(key)
            self.registry.wait_for(wanted - own.keys(), disabled)
        inventory = self._offered(disabled, choices).seen_by(owner, user_id or "")
        return self.with_pins(Toolsets(inventory, own).toolbox(key, rules))

    def with_pins(self, toolbox: Toolbox) -> Toolbox:
        """The same, knowing which of its pinned tools have changed."""
        pinned = [tool for tool in toolbox.tools.values() if tool.safeguards.pinned]
        changed = self.known_tools.changes(pinned) if pinned else ()
        return replace(toolbox, changed=frozenset(change.name for change in changed))

    def _offered(self, disabled: frozenset[str], choices: dict[str, str]) -> Inventory:
        inventory = self.registry.inventory(disabled, choices)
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
        confined = person.is_visitor or self.assistants_only(person)
        if not assistant:
            if confined:
                raise NotAllowed("Chats start from an assistant here. Choose one.")
            if toolset:
                self._check_toolset(person, toolset)
            pinned = self._pin(person.owner, [prompt], archived_too=False) if prompt else []
            return ChatPlan(toolset or None, model or None, None, pinned)

        found = self.assistant(person.owner, assistant)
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
            roles = self._toolsets(person.owner).roles(found.toolset)
            _require(person, roles, f"The toolset {found.toolset!r}")
        pinned = self._pin(person.owner, found.prompts, archived_too=True)
        return ChatPlan(found.toolset, found.model or model or None, found.key, pinned)

    def plan_calls(self, person: Person, toolset: str) -> None:
        """Refuse a toolset that this person could not start a chat with."""
        self.plan_chat(
            person, toolset=toolset, prompt=None, assistant=None, model=None, instructions=""
        )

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
        toolsets = self._toolsets(person.owner)
        return [toolsets.get(key) for key in toolsets.keys if _holds(person, toolsets.roles(key))]

    def prompts_for(self, person: Person) -> list[Prompt]:
        current = select(Prompt).where(Prompt.owner == person.owner, ~Prompt.archived)
        with self.store.peek() as session:
            return sorted(session.scalars(current), key=lambda prompt: prompt.name.casefold())

    def assistants_for(self, person: Person) -> list[Assistant]:
        with self.store.peek() as session:
            found = session.scalars(select(Assistant).where(Assistant.owner == person.owner)).all()
            limits = {key: own.roles for key, own in _own_toolsets(session, person.owner).items()}
        usable = (
            assistant
            for assistant in found
            if _holds(person, assistant.roles)
            and _holds(person, limits.get(assistant.toolset or "", ()))
            and (assistant.public or not person.is_visitor)
        )
        return sorted(usable, key=lambda assistant: assistant.name.casefold())

    def assistant(self, owner: str, key: str) -> Assistant | None:
        with self.store.peek() as session:
            return session.get(Assistant, (owner, key))

    def assistants_only(self, person: Person) -> bool:
        """Whether this person must start chats from assistants. An admin never must."""
        if person.is_admin:
            return False
        with self.store.peek() as session:
            return preferences_of(session, person.owner).assistants_only

    def _toolsets(self, owner: str) -> Toolsets:
        inventory = self.inventory(owner)
        with self.store.peek() as session:
            return Toolsets(inventory, _own_toolsets(session, owner))

    def _check_toolset(self, person: Person, key: str) -> None:
        toolsets = self._toolsets(person.owner)
        if key not in toolsets:
            self.registry.wait_for([key], self.disabled_plugins(person.owner))
            toolsets = self._toolsets(person.owner)
        if key not in toolsets:
            raise BadInput(f"There is no toolset {key!r}.", field="toolset")
        _require(person, toolsets.roles(key), f"The toolset {key!r}")
        try:
            toolsets.tool_names(key)
        except ToolsetError as error:
            raise BadInput(f"{error} Ask an admin to correct it.", field="toolset") from None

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


def _disabled(rows: Iterable[Any], owner: str | None) -> frozenset[str]:
    switches = (PluginSwitch(plugin=name, on=on, exceptions=others) for name, on, others in rows)
    return frozenset(switch.plugin for switch in switches if not switch.is_on_for(owner))


def _own_toolsets(session: Session, owner: str) -> dict[str, Any]:
    return {row.key: row for row in session.execute(_TOOLSETS, {"owner": owner})}


def _holds(person: Person, roles: Collection[str]) -> bool:
    return not roles or not person.roles.isdisjoint(roles)


def _require(person: Person, roles: Collection[str], subject: str) -> None:
    if not _holds(person, roles):
        raise NotAllowed(f"{subject} is for people with the role {' or '.join(sorted(roles))}.")


def _admit(person: Person, assistant: Assistant) -> None:
    if person.is_visitor and not assistant.public:
        raise NotAllowed(_NOT_PUBLIC)
    _require(person, assistant.roles, f"The assistant {assistant.name!r}")

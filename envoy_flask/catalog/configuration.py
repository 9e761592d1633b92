"""All that one owner has defined, read at one moment, with the plugins that it refers to."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from envoy_flask.catalog.definitions import (
    KINDS,
    AssistantDefinition,
    AutomationDefinition,
    CaseDefinition,
    Definition,
    PromptDefinition,
    RuleDefinition,
    ToolsetDefinition,
    plain_text,
)
from envoy_flask.catalog.reading import Catalog
from envoy_flask.catalog.toolbox import Toolbox, Toolsets
from envoy_flask.db.tables.assistant import Assistant
from envoy_flask.db.tables.automation import Automation
from envoy_flask.db.tables.case import Case
from envoy_flask.db.tables.change import Change
from envoy_flask.db.tables.prompt import IS_NEWEST, Prompt, PromptVersion
from envoy_flask.db.tables.toolset import SavedToolset, ToolRule
from envoy_flask.errors import Missing
from envoy_flask.plugins.inventory import Inventory
from envoy_flask.tools.rules import Rule, by_tool

D = TypeVar("D", bound=Definition)
Wanted = Mapping[tuple[str, str], Definition | None]
"""Definitions by kind and name. None stands for deleting one."""


@dataclass(frozen=True)
class Configuration:
    owner: str
    revision: int
    """The id of the owner's latest change."""
    inventory: Inventory
    prompts: dict[str, PromptDefinition]
    toolsets: dict[str, ToolsetDefinition]
    """The owner's own. `all_toolsets` has the plugins' too."""
    own_rules: dict[str, RuleDefinition]
    """`rules` has those that come with tools too."""
    assistants: dict[str, AssistantDefinition]
    automations: dict[str, AutomationDefinition]
    cases: dict[str, CaseDefinition] = field(default_factory=dict)

    @cached_property
    def all_toolsets(self) -> Toolsets:
        return Toolsets(self.inventory, self.toolsets)

    @cached_property
    def default_rules(self) -> dict[str, RuleDefinition]:
        return {
            key: RuleDefinition.model_construct(tools=[name], **rule.model_dump(exclude_none=True))
            for name, tool in self.inventory.tools.items()
            for key, rule in tool.rule_defaults.items()
        }

    @cached_property
    def rules(self) -> dict[str, RuleDefinition]:
        """Those in force."""
        every = self.default_rules | self.own_rules
        return {key: every[key] for key in sorted(every, key=str.casefold)}

    @cached_property
    def gate_rules(self) -> dict[str, Rule]:
        return {key: Rule.saved_as(key, rule) for key, rule in self.rules.items()}

    def saved(self, kind: str) -> Mapping[str, Definition]:
        found: Mapping[str, Definition] = getattr(self, _field_of(kind))
        return found

    def declared(self, kind: str, name: str) -> dict[str, Any] | None:
        """A plugin's own version, as plain data. Only toolsets and rules have one."""
        if kind == "rule" and name in self.default_rules:
            return self.default_rules[name].model_dump()
        if kind != "toolset" or (found := self.inventory.toolsets.get(name)) is None:
            return None
        return ToolsetDefinition.model_construct(
            description=plain_text(found.description),
            tools=list(found.tool_names),
            include=list(dict.fromkeys(found.include)),
        ).model_dump()

    def values(self, kind: str, name: str) -> dict[str, Any] | None:
        """The definition that is in force, as plain data: the owner's, else a plugin's."""
        own = self.saved(kind).get(name)
        return self.declared(kind, name) if own is None else own.model_dump()

    def require(self, kind: str, name: str) -> dict[str, Any]:
        if (values := self.values(kind, name)) is None:
            raise Missing(f"There is no {kind} {name!r}.")
        return values

    def toolbox(self, key: str | None) -> Toolbox:
        return self.all_toolsets.toolbox(key, by_tool(self.gate_rules.values()))

    def including(self, key: str) -> list[str]:
        """The toolsets that include this one directly."""
        toolsets = self.all_toolsets
        return [other for other in toolsets.keys if key in toolsets.get(other).include]

    def assistants_with_toolset(self, key: str) -> list[str]:
        return [name for name, each in self.assistants.items() if each.toolset == key]

    def assistants_with_prompt(self, name: str) -> list[str]:
        return [key for key, each in self.assistants.items() if name in each.prompts]

    def cases_of(self, assistant: str) -> list[str]:
        return [key for key, each in self.cases.items() if each.assistant == assistant]

    def with_changes(self, wanted: Wanted) -> "Configuration":
        changed: dict[str, Any] = {_field_of(kind): dict(self.saved(kind)) for kind in KINDS}
        for (kind, name), definition in wanted.items():
            if definition is None:
                changed[_field_of(kind)].pop(name, None)
            else:
                changed[_field_of(kind)][name] = definition
        return replace(self, **changed)


def _field_of(kind: str) -> str:
    return "own_rules" if kind == "rule" else f"{kind}s"


def load_configuration(catalog: Catalog, owner: str) -> Configuration:
    inventory = catalog.inventory(owner)
    with catalog.store.read() as session:
        return read_configuration(session, owner, inventory)


def read_configuration(session: Session, owner: str, inventory: Inventory) -> Configuration:
    prompts = select(Prompt.name, Prompt.description, Prompt.archived, PromptVersion.body)
    prompts = prompts.join(PromptVersion, IS_NEWEST).where(Prompt.owner == owner)
    toolsets = select(SavedToolset).where(SavedToolset.owner == owner)
    rules = select(ToolRule).where(ToolRule.owner == owner)
    assistants = select(Assistant).where(Assistant.owner == owner)
    automations = select(Automation).where(Automation.owner == owner)
    return Configuration(
        owner,
        session.scalar(select(func.max(Change.id)).where(Change.owner == owner)) or 0,
        inventory,
        _by_name(PromptDefinition, "name", session.execute(prompts)),
        _by_name(ToolsetDefinition, "key", session.scalars(toolsets)),
        _by_name(RuleDefinition, "key", session.scalars(rules)),
        _by_name(AssistantDefinition, "key", session.scalars(assistants)),
        _by_name(AutomationDefinition, "key", session.scalars(automations)),
        _by_name(CaseDefinition, "key", session.scalars(select(Case).filter_by(owner=owner))),
    )


def _by_name(shape: type[D], naming: str, rows: Any) -> dict[str, D]:
    return {
        getattr(row, naming): shape.trusted(row)
        for row in sorted(rows, key=lambda row: getattr(row, naming).casefold())
    }

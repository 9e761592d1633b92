"""An owner's toolsets laid over the plugins', and what one of them comes to."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from envoy_flask.catalog.definitions import ToolsetDefinition
from envoy_flask.db.tables.toolset import SavedToolset
from envoy_flask.plugins.inventory import Inventory
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.default_rules import with_defaults
from envoy_flask.tools.rules import RulesByTool
from envoy_flask.tools.toolsets import Toolset, ToolsetError, resolve

_ABSENT = Toolset("absent")


@dataclass(frozen=True)
class Toolbox:
    """What a chat has to work with, before the gate is asked about its person."""

    inventory: Inventory
    rules: RulesByTool
    description: str = ""
    tools: dict[str, Tool] = field(default_factory=dict)
    roles: frozenset[str] = frozenset()
    """Who may use the toolset. Empty for everyone."""
    changed: frozenset[str] = frozenset()
    """Pinned tools that are withheld until an operator accepts them."""

    def acts(self, tool: Tool) -> bool:
        """Whether it writes, or sends its arguments out of the company."""
        return tool.access == "write" or self.sends(tool)

    def sends(self, tool: Tool) -> bool:
        return tool.safeguards.sends or any(rule.sends for rule in self.rules.get(tool.name, ()))

    def returns(self, name: str) -> str | None:
        """`untrusted`, `trusted` or None. An admin's rule can only make it `untrusted`."""
        if any(rule.untrusted for rule in self.rules.get(name, ())):
            return "untrusted"
        return tool.safeguards.returns if (tool := self.inventory.tools.get(name)) else None


@dataclass(frozen=True)
class Toolsets:
    inventory: Inventory
    own: Mapping[str, SavedToolset | ToolsetDefinition]
    """Saved, or about to be."""

    @property
    def keys(self) -> list[str]:
        return sorted({*self.own, *self.inventory.toolsets}, key=str.casefold)

    def __contains__(self, key: str) -> bool:
        return key in self.own or key in self.inventory.toolsets

    def get(self, key: str) -> Toolset:
        """The owner's version, else the plugin's, else an empty one."""
        if own := self.own.get(key):
            return Toolset(key, description=own.description, tools=own.tools, include=own.include)
        return self.inventory.toolsets.get(key, _ABSENT)

    def roles(self, key: str | None) -> frozenset[str]:
        return frozenset(self.own[key].roles if key and key in self.own else ())

    def tool_names(self, key: str) -> list[str]:
        """Installed or not. Raises `ToolsetError` for a cycle.

        An included toolset that has gone adds nothing, so losing a plugin costs only its tools.
        """
        return resolve(key, self.get)

    def mentions(self, key: str) -> set[str]:
        """The key, and every key and tool name that it leads to."""
        keys, names, waiting = set(), set[str](), [key]
        while waiting:
            if (each := waiting.pop()) not in keys:
                keys.add(each)
                toolset = self.get(each)
                names.update(toolset.tool_names)
                waiting += toolset.include
        return keys | names

    def missing(self, key: str) -> set[str]:
        """The toolsets and tools that it leads to, and that no enabled plugin offers."""
        return self.mentions(key) - {*self.keys, *self.inventory.tools}

    def toolbox(self, key: str | None, rules: RulesByTool) -> Toolbox:
        if key is None:
            return Toolbox(self.inventory, rules)
        try:
            names = self.tool_names(key)
        except ToolsetError:
            # Saving refuses a cycle, but a plugin's upgrade can still close one.
            names = []
        installed = self.inventory.tools
        tools = {name: installed[name] for name in names if name in installed}
        rules = with_defaults(rules, [it for tool in tools.values() for it in tool.gate_defaults])
        return Toolbox(self.inventory, rules, self.get(key).description, tools, self.roles(key))

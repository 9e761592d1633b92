"""What the enabled plugins offer together, with each name belonging to one of them or to none."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from envoy_flask.plugins.plugin import Plugin
from envoy_flask.providers.base import Provider
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.toolsets import Toolset

T = TypeVar("T")


@dataclass(frozen=True)
class Clash:
    kind: str
    """`tool`, `toolset` or `provider`."""
    name: str
    plugins: tuple[str, ...]
    chosen: str | None = None
    fix = "Choose which plugin keeps the name on the plugins page, or switch one off."

    @property
    def message(self) -> str:
        claimants = " and ".join(map(repr, self.plugins))
        keeper = f"{self.chosen!r} keeps it" if self.chosen else "It is withheld"
        return f"Plugins {claimants} each register the {self.kind} {self.name!r}. {keeper}."


class Inventory:
    def __init__(self, plugins: Sequence[Plugin], choices: Mapping[str, str]) -> None:
        self.plugins = list(plugins)
        self.clashes: list[Clash] = []
        """Names that several plugins use, including those for which a plugin was chosen."""
        self._choices = choices
        self._keepers: dict[tuple[str, str], Plugin] = {}
        self.tools: dict[str, Tool] = self._share("tool", lambda p: ((t.name, t) for t in p.tools))
        self.providers: dict[str, Provider] = self._share(
            "provider", lambda p: ((provider.key, provider) for provider in p.providers)
        )
        toolsets = self._share("toolset", lambda p: ((t.key, t) for t in p.toolsets))
        self.toolsets: dict[str, Toolset] = {k: self._as_meant(t) for k, t in toolsets.items()}
        self.versions = [
            tool
            for plugin in self.plugins
            for tool in dict.fromkeys([*plugin.declared, *plugin.tools])
            if self._keepers.get(("tool", tool.name)) is plugin
        ]
        """As `tools`, but with a name once for each person that it is listed for."""
        self._is_personal = any(tool.safeguards.listed_for for tool in self.versions)
        self._views: dict[tuple[str, str | None], Inventory] = {}

    def seen_by(self, owner: str, user_id: str | None = None) -> "Inventory":
        """A copy without tools listed only for other people. With no `user_id`, keep them all."""
        if not self._is_personal:
            return self
        if (owner, user_id) not in self._views:
            self._views[owner, user_id] = self._view(owner, user_id)
        return self._views[owner, user_id]

    def _view(self, owner: str, user_id: str | None) -> "Inventory":
        view = copy(self)
        view.tools = {tool.name: tool for tool in self.versions if not tool.safeguards.listed_for}
        for tool in self.versions:
            person = tool.safeguards.listed_for
            if person and person[0] == owner and user_id in (None, person[1]):
                view.tools[tool.name] = tool
        # A tool listed for someone else must not even appear as a missing name.
        hidden = self.tools.keys() - view.tools.keys()
        view.toolsets = {
            key: replace(toolset, tools=[t for t in toolset.tools if _name_of(t) not in hidden])
            for key, toolset in self.toolsets.items()
        }
        return view

    def plugin_of(self, name: str, kind: str = "tool") -> Plugin:
        return self._keepers[kind, name]

    def _share(
        self, kind: str, offers: Callable[[Plugin], Iterable[tuple[str, T]]]
    ) -> dict[str, T]:
        claims: dict[str, dict[Plugin, T]] = {}
        for plugin in self.plugins:
            for name, item in offers(plugin):
                claims.setdefault(name, {})[plugin] = item
        shared = {}
        for name, claimants in claims.items():
            keeper: Plugin | None = next(iter(claimants))
            if len(claimants) > 1:
                keeper = next((p for p in claimants if p.name == self._choices.get(name)), None)
                names = tuple(plugin.name for plugin in claimants)
                self.clashes.append(Clash(kind, name, names, keeper.name if keeper else None))
            if keeper is not None:
                shared[name] = claimants[keeper]
                self._keepers[kind, name] = keeper
        return shared

    def _as_meant(self, toolset: Toolset) -> Toolset:
        """The toolset, without entries whose name now resolves to a different tool."""
        author = self.plugin_of(toolset.key, "toolset")
        own_tools = {tool.name for tool in author.tools}
        own_toolsets = {own.key for own in author.toolsets}

        def meant(item: Tool | type[Tool] | str) -> bool:
            name = _name_of(item)
            if name not in self.tools:
                # It resolves to nothing, and is listed as missing.
                return True
            if isinstance(item, str):
                return name not in own_tools or self.plugin_of(name) is author
            return is_same_tool(item, self.tools[name])

        return replace(
            toolset,
            tools=[item for item in toolset.tools if meant(item)],
            include=[
                key
                for key in toolset.include
                if key not in own_toolsets or self._keepers.get(("toolset", key)) is author
            ],
        )


def _name_of(listed: Tool | type[Tool] | str) -> str:
    return listed if isinstance(listed, str) else listed.name


def is_same_tool(listed: Tool | type[Tool], tool: Tool) -> bool:
    """Whether an entry of a toolset, which may be a class or its own instance, is this tool."""
    if listed is tool or listed is type(tool):
        return True
    if type(listed) is not type(tool):
        return False
    # Two instances are one tool unless either has a value of its own.
    cached = {name for name, each in vars(Tool).items() if isinstance(each, cached_property)}
    return vars(listed).keys() | vars(tool).keys() <= {"contract", *cached}

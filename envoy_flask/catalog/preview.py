"""Which of a toolset's tools one person would get, asked of the same gate as a real chat."""

import contextvars
from dataclasses import dataclass

from flask import Flask

from envoy_flask.catalog.configuration import Configuration
from envoy_flask.catalog.toolbox import Toolbox
from envoy_flask.host.callbacks import Host
from envoy_flask.person import Person
from envoy_flask.plugins.registry import Registry
from envoy_flask.tools.context import ToolContext
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.gate import Policy, Rule, refusal
from envoy_flask.tools.toolsets import ToolsetError


@dataclass(frozen=True)
class Verdict:
    name: str
    via: str | None
    """The included toolset that brings it, unless it is the toolset's own."""
    withheld: str | None = None
    """The reason, if the person would not get it."""
    asks: str | None = None


@dataclass(frozen=True)
class Preview:
    verdicts: list[Verdict]
    error: str | None = None

    @property
    def offered(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if not verdict.withheld]

    @property
    def withheld(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.withheld]


def preview(
    app: Flask,
    host: Host,
    registry: Registry,
    configuration: Configuration,
    key: str,
    viewer: Person,
) -> Preview:
    try:
        sources = _sources(configuration, key)
    except ToolsetError as error:
        return Preview([], str(error))

    def judge() -> list[Verdict]:
        with app.app_context():
            person = viewer if viewer.is_visitor else host.load(viewer.id)
            toolbox = configuration.toolbox(key)
            return [
                _verdict(host, registry, toolbox, person, name, via)
                for name, via in sources.items()
            ]

    # In a chat a rule has no request. Here it would otherwise see the admin's.
    return Preview(contextvars.Context().run(judge))


def why_missing(registry: Registry, toolbox: Toolbox, name: str) -> str:
    if any(clash.kind == "tool" and clash.name == name for clash in toolbox.inventory.clashes):
        return "Several plugins claim this name. An operator can choose which one keeps it."
    for plugin in registry.plugins:
        if any(tool.name == name for tool in plugin.tools):
            return f"Its plugin, {plugin.name}, is switched off."
    return "No installed plugin offers it now. It returns with its plugin."


def _sources(configuration: Configuration, key: str) -> dict[str, str | None]:
    toolsets = configuration.all_toolsets
    toolsets.tool_names(key)
    sources: dict[str, str | None] = dict.fromkeys(toolsets.get(key).tool_names)
    for included in toolsets.get(key).include:
        for name in toolsets.tool_names(included):
            sources.setdefault(name, included)
    return sources


def _verdict(
    host: Host,
    registry: Registry,
    toolbox: Toolbox,
    person: Person | None,
    name: str,
    via: str | None,
) -> Verdict:
    tool = toolbox.tools.get(name)
    if tool is None:
        return Verdict(name, via, why_missing(registry, toolbox, name))
    if person is None:
        return Verdict(name, via, "This person may no longer use Envoy.")
    if toolbox.roles and toolbox.roles.isdisjoint(person.roles):
        roles = " or ".join(sorted(toolbox.roles))
        return Verdict(name, via, f"The toolset is limited to the role {roles}.")
    ctx = ToolContext(
        user=person.user,
        user_id=None if person.is_visitor else person.id,
        roles=person.roles,
        owner=person.owner,
        tool_name=name,
        settings=toolbox.inventory.plugin_of(name).settings,
    )
    rule = toolbox.rules.get(name, Rule())
    policy = Policy(rule, visitor=person.is_visitor, veto=host.authorize_tool)
    if denial := refusal(tool, ctx, policy):
        return Verdict(name, via, denial.reason)
    return Verdict(name, via, asks=_asks(tool, rule))


def _asks(tool: Tool, rule: Rule) -> str | None:
    always_asks = rule.always_ask or tool.consent == "always"
    if rule.approver:
        return f"{'asks first, then ' if always_asks else ''}{rule.approver} approves"
    if always_asks:
        return "asks first"
    return "may ask" if tool.may_ask else None

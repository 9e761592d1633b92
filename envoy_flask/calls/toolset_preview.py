"""Which of a toolset's tools one person would get, asked of the same gate as a real chat."""

import contextvars
from dataclasses import dataclass

from envoy_flask.calls.gathering import Gatherer
from envoy_flask.calls.services import CallServices
from envoy_flask.catalog.configuration import Configuration
from envoy_flask.catalog.toolbox import Toolbox
from envoy_flask.db.tables.chat import Chat
from envoy_flask.person import Person
from envoy_flask.plugins.registry import Registry
from envoy_flask.tools import gate
from envoy_flask.tools.gate_values import AskFirst, Deny, Standing
from envoy_flask.tools.toolsets import ToolsetError


@dataclass(frozen=True)
class Offer:
    name: str
    via: str | None
    """The included toolset that brings it, unless it is the toolset's own."""
    withheld: str | None = None
    """The reason, if the person would not get it."""
    asks: str | None = None


@dataclass(frozen=True)
class ToolsetPreview:
    offers: list[Offer]
    error: str | None = None

    @property
    def offered(self) -> list[Offer]:
        return [offer for offer in self.offers if not offer.withheld]

    @property
    def withheld(self) -> list[Offer]:
        return [offer for offer in self.offers if offer.withheld]


def preview(
    services: CallServices, configuration: Configuration, key: str, viewer: Person
) -> ToolsetPreview:
    try:
        sources = _sources(configuration, key)
    except ToolsetError as error:
        return ToolsetPreview([], str(error))
    user_id = None if viewer.is_visitor else viewer.id
    new_chat = Chat(
        id="", owner=viewer.owner, user_id=user_id, origin="page", read_only=False, plugin_state={}
    )
    toolbox = services.catalog.with_pins(configuration.toolbox(key))

    def offers() -> list[Offer]:
        with services.app_context():
            person = services.host.load(user_id) if user_id else viewer
            gatherer = Gatherer(services, new_chat, person, toolbox)
            return [_offer(gatherer, name, via) for name, via in sources.items()]

    # In a chat a rule has no request. Here it would otherwise see the admin's.
    return ToolsetPreview(contextvars.Context().run(offers))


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


def _offer(gatherer: Gatherer, name: str, via: str | None) -> Offer:
    tool = gatherer.toolbox.tools.get(name)
    if tool is None:
        return Offer(
            name, via, why_missing(gatherer.services.catalog.registry, gatherer.toolbox, name)
        )
    request = gatherer.about(tool)
    rules = gatherer.rules_of(request)
    verdict = gate.decide(request, rules, Standing())
    if isinstance(verdict, Deny):
        return Offer(name, via, verdict.reason)
    demands = verdict.consent.demands if isinstance(verdict, AskFirst) else ()
    steps = [f"{demand.approver} approves" for demand in demands if demand.approver]
    if tool.consent == "always" or len(steps) < len(demands):
        steps.insert(0, "asks first")
    may_ask = tool.may_ask or any(rule.asks and not rule.watch for rule in rules)
    return Offer(name, via, asks=", then ".join(steps) or ("may ask" if may_ask else None))

"""An assistant as it is saved or drafted, with all that its requests are built from."""

import contextvars
from dataclasses import replace
from typing import Any, Self

from pydantic import BaseModel

from envoy_flask.calls.gathering import Gatherer
from envoy_flask.catalog.configuration import Configuration
from envoy_flask.catalog.definitions import AssistantDefinition, RuleDefinition, ToolsetDefinition
from envoy_flask.catalog.toolbox import Toolsets
from envoy_flask.chats.commands import model_for
from envoy_flask.chats.model_context import ModelContext, context_from
from envoy_flask.chats.services import ChatServices
from envoy_flask.db.tables.chat import Chat
from envoy_flask.errors import NotAllowed
from envoy_flask.person import Person
from envoy_flask.tools.rules import Rule, by_tool


class Version(BaseModel):
    key: str
    assistant: AssistantDefinition
    model: str
    prompts: list[str]
    """Their bodies."""
    toolsets: dict[str, ToolsetDefinition]
    rules: dict[str, RuleDefinition]
    """They can keep a tool from being offered."""

    @classmethod
    def of(cls, services: ChatServices, configuration: Configuration, key: str) -> Self:
        assistant = configuration.assistants[key]
        model = model_for(services, configuration.owner, assistant.model, assistant.toolset)
        used = configuration.all_toolsets.mentions(assistant.toolset or "")
        return cls(
            key=key,
            assistant=assistant,
            model=model.id,
            prompts=[configuration.prompts[name].body for name in assistant.prompts],
            toolsets={name: own for name, own in configuration.toolsets.items() if name in used},
            rules=configuration.own_rules,
        )

    def context(self, services: ChatServices, person: Person) -> ModelContext:
        """What a new chat of this person's would tell the model."""
        # In a chat, the host's rules see no request. Here they could otherwise see the admin's.
        return contextvars.Context().run(self._context, services, person)

    def _context(self, services: ChatServices, person: Person) -> ModelContext:
        catalog, key = services.catalog, self.assistant.toolset
        wanted = Toolsets(catalog.inventory(person.owner), self.toolsets).mentions(key or "")
        disabled = catalog.disabled_plugins(person.owner)
        catalog.registry.wait_for(wanted - {"", *self.toolsets}, disabled)
        toolsets = Toolsets(catalog.inventory(person.owner, person.id), self.toolsets)
        rules = by_tool([Rule.saved_as(name, rule) for name, rule in self.rules.items()])
        toolbox = catalog.with_pins(toolsets.toolbox(key, rules))
        chat = unsaved_chat(person.owner, person.id, person.name, assistant=self.key, toolset=key)
        with services.app_context():
            person = current_admin(services, person.owner, person.id)
            if person.roles.isdisjoint(toolbox.roles):
                # An admin may try a toolset that is meant for others, since none of it runs.
                person = replace(person, roles=person.roles | toolbox.roles)
            return context_from(Gatherer(services, chat, person, toolbox), self.prompts)


def current_admin(services: ChatServices, owner: str, user_id: str) -> Person:
    person = services.host.load(user_id)
    if person is None or not person.is_admin or person.owner != owner:
        raise NotAllowed("Whoever started this replay is no longer an admin here.")
    return person


def unsaved_chat(owner: str, user_id: str, user_name: str, **columns: Any) -> Chat:
    """Stands in for a chat before the gate and the caps. It is never stored."""
    whose = {"owner": owner, "user_id": user_id, "user_name": user_name}
    return Chat(id="", origin="page", read_only=False, plugin_state={}, **whose, **columns)

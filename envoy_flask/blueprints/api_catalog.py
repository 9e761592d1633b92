"""The JSON API for prompts, toolsets, rules and assistants. A PUT replaces the whole definition."""

from typing import Annotated, Any

from flask import Blueprint
from pydantic import Field, model_validator

from envoy_flask.blueprints.access import admins
from envoy_flask.blueprints.bodies import Body, json_body
from envoy_flask.blueprints.current import person, rt
from envoy_flask.catalog import history
from envoy_flask.catalog.configuration import Configuration, load_configuration
from envoy_flask.catalog.definitions import (
    AssistantDefinition,
    PromptDefinition,
    RuleDefinition,
    ToolsetDefinition,
)
from envoy_flask.catalog.edits import Edit
from envoy_flask.catalog.saving import Author, save
from envoy_flask.errors import Conflict, Missing
from envoy_flask.models.change import Change

bp = Blueprint("api_catalog", __name__, url_prefix="/api")

Json = dict[str, Any]

_READ_ONLY = {"key", "tool", "version", "plugin", "overridden", "resolved", "missing", "public_id"}


class Replacement(Body):
    revision: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    """From a GET. The PUT is refused if the same thing has changed since."""

    @model_validator(mode="before")
    @classmethod
    def _accept_what_get_gave(cls, values: Json) -> Json:
        ignored = _READ_ONLY | ({"name"} - cls.model_fields.keys())
        return {field: value for field, value in values.items() if field not in ignored}


class PromptBody(Replacement, PromptDefinition):
    pass


class ToolsetBody(Replacement, ToolsetDefinition):
    pass


class RuleBody(Replacement, RuleDefinition):
    pass


class AssistantBody(Replacement, AssistantDefinition):
    name: str = ""
    """The key, if left out."""


@bp.get("/prompts")
@admins
def list_prompts() -> Json:
    """List the saved prompts, archived ones too."""
    configuration = _configuration()
    versions = history.newest_versions(rt, configuration.owner)
    return {
        "prompts": [_prompt(configuration, n, versions[n].number) for n in configuration.prompts]
    }


@bp.get("/prompts/<name>")
@admins
def get_prompt(name: str) -> Json:
    """Get a prompt with the body of its newest version."""
    configuration = _configuration()
    configuration.require("prompt", name)
    return _prompt(configuration, name, _newest_version(name))


@bp.put("/prompts/<name>")
@admins
def put_prompt(name: str) -> Json:
    """Save a prompt. A changed body adds a version; a description left out is kept."""
    body = json_body(PromptBody)
    old = _configuration().prompts.get(name)
    kept = old if old and "description" not in body.model_fields_set else body
    changes = _put("prompt", name, body, {"description": kept.description})
    return {"name": name, "version": changes[0].version if changes else _newest_version(name)}


@bp.get("/toolsets")
@admins
def list_toolsets() -> Json:
    """List the owner's toolsets and the plugins'."""
    configuration = _configuration()
    return {"toolsets": [_toolset(configuration, key) for key in configuration.all_toolsets.keys]}


@bp.get("/toolsets/<key>")
@admins
def get_toolset(key: str) -> Json:
    """Get a toolset, with the tools that it resolves to."""
    return _toolset(_configuration(), key)


@bp.put("/toolsets/<key>")
@admins
def put_toolset(key: str) -> Json:
    """Create or replace a toolset, or override a plugin's."""
    _put("toolset", key, json_body(ToolsetBody))
    return get_toolset(key)


@bp.delete("/toolsets/<key>")
@admins
def delete_toolset(key: str) -> Json:
    """Delete a toolset that nothing uses, or reset an overridden one to the plugin's version."""
    configuration = _configuration()
    configuration.require("toolset", key)
    if key not in configuration.toolsets:
        raise Conflict(f"The toolset {key!r} is a plugin's own, so it cannot be deleted.")
    save(rt, Author.of(person()), [Edit("toolset", key, None)])
    return {}


@bp.get("/rules")
@admins
def list_rules() -> Json:
    """List the admins' rules on tools."""
    configuration = _configuration()
    return {"rules": [_rule(configuration, tool) for tool in configuration.rules]}


@bp.get("/rules/<tool>")
@admins
def get_rule(tool: str) -> Json:
    """Get the admins' rule on a tool, which is empty if there is none."""
    configuration = _configuration()
    if tool not in configuration.rules and tool not in configuration.inventory.tools:
        raise Missing(f"There is no tool {tool!r}.")
    return _rule(configuration, tool)


@bp.put("/rules/<tool>")
@admins
def put_rule(tool: str) -> Json:
    """Tighten a tool in every toolset of the owner. An empty body clears the rule."""
    _put("rule", tool, json_body(RuleBody))
    return _rule(_configuration(), tool)


@bp.get("/assistants")
@admins
def list_assistants() -> Json:
    """List the assistants."""
    configuration = _configuration()
    return {"assistants": [_assistant(configuration, key) for key in configuration.assistants]}


@bp.get("/assistants/<key>")
@admins
def get_assistant(key: str) -> Json:
    """Get an assistant."""
    return _assistant(_configuration(), key)


@bp.put("/assistants/<key>")
@admins
def put_assistant(key: str) -> Json:
    """Create or replace an assistant."""
    body = json_body(AssistantBody)
    _put("assistant", key, body, {"name": body.name or key})
    return get_assistant(key)


@bp.delete("/assistants/<key>")
@admins
def delete_assistant(key: str) -> Json:
    """Delete an assistant. Its users' chats go on."""
    _configuration().require("assistant", key)
    save(rt, Author.of(person()), [Edit("assistant", key, None)])
    return {}


def _configuration() -> Configuration:
    return load_configuration(rt, person().owner)


def _put(kind: str, name: str, body: Replacement, filled_in: Json | None = None) -> list[Change]:
    values = body.model_dump(exclude={"revision"}) | (filled_in or {})
    return save(rt, Author.of(person()), [Edit(kind, name, values)], seen=body.revision)


def _newest_version(name: str) -> int:
    return history.versions_of(rt, person().owner, name)[0].number


def _shown(configuration: Configuration, kind: str, name: str) -> Json:
    return {**configuration.require(kind, name), "revision": configuration.revision}


def _prompt(configuration: Configuration, name: str, version: int) -> Json:
    return {"name": name, "version": version, **_shown(configuration, "prompt", name)}


def _toolset(configuration: Configuration, key: str) -> Json:
    shown, inventory = _shown(configuration, "toolset", key), configuration.inventory
    plugin = inventory.plugin_of(key, "toolset").name if key in inventory.toolsets else None
    return {
        "key": key,
        **shown,
        "plugin": plugin,
        "overridden": plugin is not None and key in configuration.toolsets,
        "resolved": list(configuration.all_toolsets.toolbox(key, {}).tools),
        "missing": [name for name in shown["tools"] if name not in inventory.tools],
    }


def _rule(configuration: Configuration, tool: str) -> Json:
    rule = configuration.rules.get(tool, RuleDefinition())
    return {"tool": tool, **rule.model_dump(), "revision": configuration.revision}


def _assistant(configuration: Configuration, key: str) -> Json:
    shown = _shown(configuration, "assistant", key)
    row = rt.catalog.assistant(configuration.owner, key) if shown["public"] else None
    return {"key": key, **shown, "public_id": row.public_id if row else None}

"""The JSON API for prompts, toolsets, rules and assistants."""

from typing import Any

from flask import Blueprint

from envoy_flask.blueprints.access import admins
from envoy_flask.blueprints.api.bodies import is_body_empty, sent, typed
from envoy_flask.blueprints.api.catalog_shapes import (
    AssistantBody,
    AssistantJson,
    AssistantsJson,
    PromptBody,
    PromptJson,
    PromptsJson,
    Replacement,
    RuleBody,
    RuleJson,
    RulesJson,
    SavedPromptJson,
    ToolsetBody,
    ToolsetJson,
    ToolsetsJson,
)
from envoy_flask.blueprints.current import person, rt
from envoy_flask.catalog import history
from envoy_flask.catalog.configuration import Configuration, load_configuration
from envoy_flask.catalog.definitions import RuleDefinition
from envoy_flask.catalog.edits import Edit
from envoy_flask.catalog.saving import Author, save
from envoy_flask.db.tables.change import Change
from envoy_flask.errors import Conflict, Missing

bp = Blueprint("api_catalog", __name__, url_prefix="/api")

Json = dict[str, Any]


@bp.get("/prompts")
@admins
@typed()
def list_prompts() -> PromptsJson:
    """List the saved prompts, archived ones too."""
    configuration = _configuration()
    versions = history.newest_versions(rt.catalog, configuration.owner)
    return PromptsJson(
        prompts=[_prompt(configuration, n, versions[n].number) for n in configuration.prompts]
    )


@bp.get("/prompts/<name>")
@admins
@typed()
def get_prompt(name: str) -> PromptJson:
    """Get a prompt with the body of its newest version."""
    configuration = _configuration()
    configuration.require("prompt", name)
    return _prompt(configuration, name, _newest_version(name))


@bp.put("/prompts/<name>")
@admins
@typed()
def put_prompt(name: str, body: PromptBody) -> SavedPromptJson:
    """Save a prompt. A changed body adds a version."""
    changes = _put("prompt", name, body)
    added = changes[0].version if changes else None
    return SavedPromptJson(name=name, version=added or _newest_version(name))


@bp.get("/toolsets")
@admins
@typed()
def list_toolsets() -> ToolsetsJson:
    """List the owner's toolsets and the plugins'."""
    configuration = _configuration()
    return ToolsetsJson(
        toolsets=[_toolset(configuration, key) for key in configuration.all_toolsets.keys]
    )


@bp.get("/toolsets/<key>")
@admins
@typed()
def get_toolset(key: str) -> ToolsetJson:
    """Get a toolset, with the tools that it resolves to."""
    return _toolset(_configuration(), key)


@bp.put("/toolsets/<key>")
@admins
@typed()
def put_toolset(key: str, body: ToolsetBody) -> ToolsetJson:
    """Create or change a toolset, or override a plugin's."""
    _put("toolset", key, body)
    return _toolset(_configuration(), key)


@bp.delete("/toolsets/<key>")
@admins
@typed()
def delete_toolset(key: str) -> Json:
    """Delete a toolset that nothing uses, or reset an overridden one to the plugin's version."""
    configuration = _configuration()
    configuration.require("toolset", key)
    if key not in configuration.toolsets:
        raise Conflict(f"The toolset {key!r} is a plugin's own, so it cannot be deleted.")
    save(rt.catalog, Author.of(person()), [Edit("toolset", key, None)])
    return {}


@bp.get("/rules")
@admins
@typed()
def list_rules() -> RulesJson:
    """List the admins' rules on tools."""
    configuration = _configuration()
    return RulesJson(rules=[_rule(configuration, tool) for tool in configuration.rules])


@bp.get("/rules/<tool>")
@admins
@typed()
def get_rule(tool: str) -> RuleJson:
    """Get the admins' rule on a tool, which is empty if there is none."""
    configuration = _configuration()
    if tool not in configuration.rules and tool not in configuration.inventory.tools:
        raise Missing(f"There is no tool {tool!r}.")
    return _rule(configuration, tool)


@bp.put("/rules/<tool>")
@admins
@typed()
def put_rule(tool: str, body: RuleBody) -> RuleJson:
    """Tighten a tool in every toolset of the owner. `{}` clears the rule."""
    _put("rule", tool, body, clears=is_body_empty())
    return _rule(_configuration(), tool)


@bp.get("/assistants")
@admins
@typed()
def list_assistants() -> AssistantsJson:
    """List the assistants."""
    configuration = _configuration()
    return AssistantsJson(
        assistants=[_assistant(configuration, key) for key in configuration.assistants]
    )


@bp.get("/assistants/<key>")
@admins
@typed()
def get_assistant(key: str) -> AssistantJson:
    """Get an assistant."""
    return _assistant(_configuration(), key)


@bp.put("/assistants/<key>")
@admins
@typed()
def put_assistant(key: str, body: AssistantBody) -> AssistantJson:
    """Create or change an assistant. Its name is its key until it is given one."""
    _put("assistant", key, body)
    return _assistant(_configuration(), key)


@bp.delete("/assistants/<key>")
@admins
@typed()
def delete_assistant(key: str) -> Json:
    """Delete an assistant. Its users' chats go on."""
    _configuration().require("assistant", key)
    save(rt.catalog, Author.of(person()), [Edit("assistant", key, None)])
    return {}


def _configuration() -> Configuration:
    return load_configuration(rt.catalog, person().owner)


def _put(kind: str, name: str, body: Replacement, clears: bool = False) -> list[Change]:
    values = None if clears else sent(body)
    return save(
        rt.catalog, Author.of(person()), [Edit(kind, name, values, amends=True)], seen=body.revision
    )


def _newest_version(name: str) -> int:
    return history.versions_of(rt.catalog, person().owner, name)[0].number


def _shown(configuration: Configuration, kind: str, name: str) -> Json:
    return {**configuration.require(kind, name), "revision": configuration.revision}


def _prompt(configuration: Configuration, name: str, version: int) -> PromptJson:
    return PromptJson(name=name, version=version, **_shown(configuration, "prompt", name))


def _toolset(configuration: Configuration, key: str) -> ToolsetJson:
    shown, inventory = _shown(configuration, "toolset", key), configuration.inventory
    plugin = inventory.plugin_of(key, "toolset").name if key in inventory.toolsets else None
    # Not validated: a plugin's description need not keep to the limit on an admin's.
    return ToolsetJson.model_construct(
        key=key,
        plugin=plugin,
        overridden=plugin is not None and key in configuration.toolsets,
        resolved=list(configuration.all_toolsets.toolbox(key, {}).tools),
        missing=[name for name in shown["tools"] if name not in inventory.tools],
        **shown,
    )


def _rule(configuration: Configuration, tool: str) -> RuleJson:
    rule = configuration.rules.get(tool, RuleDefinition())
    return RuleJson(tool=tool, revision=configuration.revision, **rule.model_dump())


def _assistant(configuration: Configuration, key: str) -> AssistantJson:
    shown = _shown(configuration, "assistant", key)
    row = rt.catalog.assistant(configuration.owner, key) if shown["public"] else None
    return AssistantJson(key=key, public_id=row.public_id if row else None, **shown)

"""The JSON API for prompts, toolsets, rules and assistants."""

from typing import Any

from flask import Blueprint

from envoy_flask.blueprints.access import admins, auditors
from envoy_flask.blueprints.admin.editing import configuration
from envoy_flask.blueprints.api.bodies import is_body_empty, sent, typed
from envoy_flask.blueprints.api.catalog_shapes import (
    AssistantBody,
    AssistantJson,
    AssistantsJson,
    MatchesJson,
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
    TrialJson,
    TrialQuery,
)
from envoy_flask.blueprints.current import person, rt
from envoy_flask.catalog import history
from envoy_flask.catalog.configuration import Configuration
from envoy_flask.catalog.definitions import RuleDefinition
from envoy_flask.catalog.doubts import doubts_about_tools
from envoy_flask.catalog.edits import Edit
from envoy_flask.catalog.saving import Author, save
from envoy_flask.catalog.trial import draft_in, try_rule
from envoy_flask.db.tables.change import Change
from envoy_flask.errors import BadInput, Conflict

bp = Blueprint("api_catalog", __name__, url_prefix="/api")

Json = dict[str, Any]


@bp.get("/prompts")
@admins
@typed()
def list_prompts() -> PromptsJson:
    """List the saved prompts, archived ones too."""
    now = configuration()
    versions = history.newest_versions(rt.catalog, now.owner)
    return PromptsJson(prompts=[_prompt(now, n, versions[n].number) for n in now.prompts])


@bp.get("/prompts/<name>")
@admins
@typed()
def get_prompt(name: str) -> PromptJson:
    """Get a prompt with the body of its newest version."""
    now = configuration()
    now.require("prompt", name)
    return _prompt(now, name, _newest_version(name))


@bp.put("/prompts/<name>")
@admins
@typed()
def put_prompt(name: str, body: PromptBody) -> SavedPromptJson:
    """Save a prompt. A changed body adds a version."""
    changes = _put("prompt", name, body)
    added = changes[0].version if changes else None
    saved = SavedPromptJson(name=name, version=added or _newest_version(name))
    return saved.warning_of(doubts_about_tools(configuration(), changes))


@bp.get("/toolsets")
@admins
@typed()
def list_toolsets() -> ToolsetsJson:
    """List the owner's toolsets and the plugins'."""
    now = configuration()
    return ToolsetsJson(toolsets=[_toolset(now, key) for key in now.all_toolsets.keys])


@bp.get("/toolsets/<key>")
@admins
@typed()
def get_toolset(key: str) -> ToolsetJson:
    """Get a toolset, with the tools that it resolves to."""
    return _toolset(configuration(), key)


@bp.put("/toolsets/<key>")
@admins
@typed()
def put_toolset(key: str, body: ToolsetBody) -> ToolsetJson:
    """Create or change a toolset, or override a plugin's."""
    changes = _put("toolset", key, body)
    now = configuration()
    return _toolset(now, key).warning_of(doubts_about_tools(now, changes))


@bp.delete("/toolsets/<key>")
@admins
@typed()
def delete_toolset(key: str) -> Json:
    """Delete a toolset that nothing uses, or reset an overridden one to the plugin's version."""
    now = configuration()
    now.require("toolset", key)
    if key not in now.toolsets:
        raise Conflict(f"The toolset {key!r} is a plugin's own, so it cannot be deleted.")
    save(rt.catalog, Author.of(person()), [Edit("toolset", key, None)])
    return {}


@bp.get("/rules")
@admins
@auditors
@typed()
def list_rules() -> RulesJson:
    """List the admins' rules."""
    now = configuration()
    return RulesJson(rules=[_rule(now, key) for key in now.rules])


@bp.get("/rules/<key>")
@admins
@auditors
@typed()
def get_rule(key: str) -> RuleJson:
    """Get a rule. The key of a tool that has no rule of that name gives an empty one."""
    now = configuration()
    if key not in now.inventory.tools:
        now.require("rule", key)
    return _rule(now, key)


@bp.put("/rules/<key>")
@admins
@typed()
def put_rule(key: str, body: RuleBody) -> RuleJson:
    """Create or change a rule, which binds its tools in every toolset. `{}` deletes it."""
    _put("rule", key, body, clears=is_body_empty())
    return _rule(configuration(), key)


@bp.post("/rules/<key>/trial")
@admins
@typed()
def trial_of_rule(key: str, body: RuleBody, query: TrialQuery) -> TrialJson:
    """Try on past calls the rule that a PUT of this body would save. `{}` tries the saved one."""
    edit = Edit("rule", key, sent(body), amends=True)
    changes = save(rt.catalog, Author.of(person()), [edit], dry_run=True)
    draft = draft_in(changes[0]) if changes else configuration().rules.get(key)
    if draft is None:
        raise BadInput(f"There is no rule {key[:100]!r}. Give the rule to try as the body.")
    trial = try_rule(rt.catalog, person().owner, key, draft, query.days)
    matches = [
        MatchesJson(
            effect=group.effect,
            outcome=group.fate,
            count=group.count,
            latest=[call.id for call in group.latest],
        )
        for group in trial.groups
    ]
    figures = {name: getattr(trial, name) for name in TrialJson.model_fields if name != "matches"}
    return TrialJson(**figures, matches=matches)


@bp.delete("/rules/<key>")
@admins
@typed()
def delete_rule(key: str) -> Json:
    """Delete a rule."""
    configuration().require("rule", key)
    save(rt.catalog, Author.of(person()), [Edit("rule", key, None)])
    return {}


@bp.get("/assistants")
@admins
@typed()
def list_assistants() -> AssistantsJson:
    """List the assistants."""
    now = configuration()
    return AssistantsJson(assistants=[_assistant(now, key) for key in now.assistants])


@bp.get("/assistants/<key>")
@admins
@typed()
def get_assistant(key: str) -> AssistantJson:
    """Get an assistant."""
    return _assistant(configuration(), key)


@bp.put("/assistants/<key>")
@admins
@typed()
def put_assistant(key: str, body: AssistantBody) -> AssistantJson:
    """Create or change an assistant. Its name is its key until it is given one."""
    changes = _put("assistant", key, body)
    now = configuration()
    return _assistant(now, key).warning_of(doubts_about_tools(now, changes))


@bp.delete("/assistants/<key>")
@admins
@typed()
def delete_assistant(key: str) -> Json:
    """Delete an assistant. Its users' chats go on."""
    configuration().require("assistant", key)
    save(rt.catalog, Author.of(person()), [Edit("assistant", key, None)])
    return {}


def _put(kind: str, name: str, body: Replacement, clears: bool = False) -> list[Change]:
    values = None if clears else sent(body)
    return save(
        rt.catalog, Author.of(person()), [Edit(kind, name, values, amends=True)], seen=body.revision
    )


def _newest_version(name: str) -> int:
    return history.versions_of(rt.catalog, person().owner, name)[0].number


def _shown(now: Configuration, kind: str, name: str) -> Json:
    return {**now.require(kind, name), "revision": now.revision}


def _prompt(now: Configuration, name: str, version: int) -> PromptJson:
    return PromptJson(name=name, version=version, **_shown(now, "prompt", name))


def _toolset(now: Configuration, key: str) -> ToolsetJson:
    shown, inventory = _shown(now, "toolset", key), now.inventory
    plugin = inventory.plugin_of(key, "toolset").name if key in inventory.toolsets else None
    # Not validated: a plugin's description need not keep to the limit on an admin's.
    return ToolsetJson.model_construct(
        key=key,
        plugin=plugin,
        overridden=plugin is not None and key in now.toolsets,
        resolved=list(now.all_toolsets.toolbox(key, {}).tools),
        missing=[name for name in shown["tools"] if name not in inventory.tools],
        **shown,
    )


def _rule(now: Configuration, key: str) -> RuleJson:
    rule = now.rules.get(key, RuleDefinition())
    shown: Json = rule.model_dump() | {"tools": rule.tools or [key], "revision": now.revision}
    return RuleJson(key=key, tool=None if rule.tools else key, **shown)


def _assistant(now: Configuration, key: str) -> AssistantJson:
    shown = _shown(now, "assistant", key)
    row = rt.catalog.assistant(now.owner, key) if shown["public"] else None
    return AssistantJson(key=key, public_id=row.public_id if row else None, **shown)

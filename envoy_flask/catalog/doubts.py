"""Warnings about definitions that were saved, but are probably mistakes."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from envoy_flask.catalog.configuration import Configuration, load_configuration
from envoy_flask.catalog.reading import Catalog
from envoy_flask.catalog.tool_mentions import tools_named
from envoy_flask.db.tables.change import Change
from envoy_flask.host.people import People
from envoy_flask.text import suggestion
from envoy_flask.tools.rules import roles_named

_TOLD = 3


def doubts(
    catalog: Catalog, people: People, owner: str, changes: Collection[Change]
) -> Iterator[str]:
    if added := {role for each in changes for role in _roles(each.after) - _roles(each.before)}:
        held = {role for member in people.of(owner) for role in member.roles}
        for role in sorted(added - held)[:2]:
            yield f"Nobody is known to hold the role {role!r}.{similar_role(role, held)}"
    for change in changes:
        if change.kind == "assistant" and change.after and change.after["toolset"]:
            offered = catalog.models.offered(owner)
            choice = next(
                (each for each in offered if change.after["model"] in (None, each.id)), None
            )
            if choice and not choice.model.tools:
                yield f"{choice.label} cannot call tools, so this assistant's chats will not start."
    yield from doubts_about_tools(load_configuration(catalog, owner), changes)


def doubts_about_tools(after: Configuration, changes: Collection[Change]) -> list[str]:
    """Where what changed leaves a prompt or a case naming a tool that is not to be had."""
    changed = {(change.kind, change.name) for change in changes}
    found = [*_of_prompts(after, changed), *_of_cases(after, changed)]
    more = len(found) - _TOLD
    return found if more <= 1 else [*found[:_TOLD], f"{more} more such tools are named."]


def _of_prompts(after: Configuration, changed: set[tuple[str, str]]) -> Iterator[str]:
    installed = after.inventory.tools
    toolsets = {name for kind, name in changed if kind == "toolset"}
    touched = {
        key
        for key, each in after.assistants.items()
        if ("assistant", key) in changed
        or (each.toolset and toolsets & after.all_toolsets.mentions(each.toolset))
    }
    for name, prompt in after.prompts.items():
        is_changed = ("prompt", name) in changed and not prompt.archived
        users = [key for key in after.assistants_with_prompt(name) if is_changed or key in touched]
        if not (users or is_changed):
            continue
        offered = {key: after.toolbox(after.assistants[key].toolset).tools for key in users}
        for tool in tools_named(prompt.body, installed):
            lacking = [repr(key) for key in users if tool not in offered[key]]
            if tool not in installed:
                yield _no_such_tool("prompt", name, tool, installed)
            elif lacking:
                who = "assistants {} lack" if lacking[1:] else "assistant {} lacks"
                who = who.format(", ".join(lacking[:_TOLD]))
                yield f"The prompt {name!r} names the tool {tool!r}, which the {who}."


def _of_cases(after: Configuration, changed: set[tuple[str, str]]) -> Iterator[str]:
    for key, case in after.cases.items():
        if ("case", key) in changed:
            for tool in sorted(case.tools - after.inventory.tools.keys()):
                yield _no_such_tool("case", key, tool, after.inventory.tools)


def _no_such_tool(kind: str, name: str, tool: str, installed: Collection[str]) -> str:
    advice = suggestion(tool, installed)
    return f"The {kind} {name!r} names the tool {tool!r}, which no plugin offers.{advice}"


def similar_role(role: str, known: Iterable[str]) -> str:
    by_folded = {each.casefold(): each for each in known}
    same = by_folded.get(role.casefold())
    return f" Did you mean {same!r}?" if same else suggestion(role.casefold(), by_folded.values())


def _roles(values: Mapping[str, Any] | None) -> set[str]:
    values = values or {}
    return {
        *values.get("roles", ()),
        *values.get("share", ()),
        *roles_named(values.get("approver")),
    }

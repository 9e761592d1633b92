"""Whether definitions make sense together: names, references and cycles.

A reference that was there before is left alone, so that an uninstalled plugin or a withdrawn
model never blocks an edit, and what it offered returns with it.
"""

import re
from collections.abc import Collection, Iterable, Iterator

from envoy_flask.catalog.configuration import Configuration
from envoy_flask.catalog.edits import Edit, Fault, about_condition
from envoy_flask.catalog.rule_checks import faults_of
from envoy_flask.text import storable, suggestion
from envoy_flask.tools.toolsets import TOOLSET_KEY, ToolsetError

_PROMPT_NAME = re.compile(r"[^\W_][^/\\\x00-\x1f\x7f]{0,99}")
_SUGGESTED = 5

Found = Iterator[tuple[str, str]]
"""Fields, each with what is wrong there."""


def find_faults(
    edits: Iterable[Edit], before: Configuration, after: Configuration, models: Collection[str]
) -> list[Fault]:
    return [
        Fault(edit.kind, edit.name, field, message)
        for edit in edits
        for field, message in _check(edit, before, after, models)
    ]


def _check(
    edit: Edit, before: Configuration, after: Configuration, models: Collection[str]
) -> Found:
    kind, name = edit.kind, edit.name
    is_known = before.values(kind, name) is not None
    if edit.new and is_known:
        yield (
            "key",
            f"There is a{'n' * (kind[0] == 'a')} {kind} {name!r} already. Choose another name.",
        )
    elif kind == "rule":
        if name in after.own_rules:
            yield from _check_rule(name, before, after)
        elif name in after.rules and name not in before.own_rules:
            yield "", "It comes with its tool, so it cannot be deleted. Edit it, or have it watch."
    elif not is_known and (advice := _advice_on_name(kind, name)):
        yield "key", advice
        return
    if kind == "toolset":
        yield from _check_toolset(name, before, after)
    elif kind == "assistant" and name in after.assistants:
        yield from _check_assistant(name, before, after, models)
    elif kind == "assistant":
        if users := [
            repr(key) for key, each in after.automations.items() if each.assistant == name
        ]:
            yield "", f"It is used by the automation {' and '.join(users)}. Change that first."
        if cases := [repr(key) for key in after.cases_of(name)]:
            listed = ", ".join(cases[:_SUGGESTED])
            yield "", f"It has cases, such as {listed}. Delete them, or give them to another."
    elif kind == "case" and name in after.cases:
        yield from _unknown(
            "assistant", "assistant", [after.cases[name].assistant], after.assistants
        )
    elif kind == "automation" and name in after.automations:
        wanted = after.automations[name].assistant
        yield from _unknown("assistant", "assistant", [wanted], after.assistants)


def _advice_on_name(kind: str, name: str) -> str | None:
    if kind != "prompt":
        if TOOLSET_KEY.fullmatch(name):
            return None
        return (
            "A key is 1 to 64 ASCII letters, digits, dots, underscores or hyphens, "
            "and starts with a letter or a digit."
        )
    if _PROMPT_NAME.fullmatch(name) and name == storable(name).strip():
        return None
    return "A name is 1 to 100 characters with no slash, and starts with a letter or a digit."


def _check_rule(key: str, before: Configuration, after: Configuration) -> Found:
    rule, old, tools = after.gate_rules[key], before.gate_rules.get(key), after.inventory.tools
    has_own_name = bool(after.rules[key].tools)
    if has_own_name and not old and key not in tools and (advice := _advice_on_name("rule", key)):
        yield "key", advice
    known = tools.keys() | set(old.tools if old else ())
    yield from _unknown("tools" if has_own_name else "key", "tool", rule.tools, known)
    had = {fault for _, fault in faults_of(old, tools)} if old else set()
    for position, fault in faults_of(rule, tools):
        if fault not in had:
            yield "when", about_condition(position, fault)


def _check_toolset(key: str, before: Configuration, after: Configuration) -> Found:
    toolsets = after.all_toolsets
    if key not in toolsets:
        users = [f"the toolset {other!r}" for other in after.including(key)]
        users += [f"the assistant {other!r}" for other in after.assistants_with_toolset(key)]
        if users:
            yield "", f"It is used by {' and '.join(users)}. Take it out there first."
        return
    if own := after.toolsets.get(key):
        had = [before.all_toolsets.get(key), before.inventory.toolsets.get(key)]
        tools = {name for old in had if old for name in old.tool_names}
        included = {name for old in had if old for name in old.include}
        yield from _unknown("tools", "tool", own.tools, after.inventory.tools.keys() | tools)
        yield from _unknown("include", "toolset", own.include, {*toolsets.keys, *included})
    try:
        toolsets.tool_names(key)
    except ToolsetError as error:
        yield "include", str(error)


def _check_assistant(
    key: str, before: Configuration, after: Configuration, models: Collection[str]
) -> Found:
    assistant, old = after.assistants[key], before.assistants.get(key)
    yield from _unknown("prompts", "prompt", assistant.prompts, after.prompts)
    if assistant.toolset is not None and not (old and old.toolset == assistant.toolset):
        yield from _unknown("toolset", "toolset", [assistant.toolset], after.all_toolsets.keys)
    if assistant.model is not None and not (old and old.model == assistant.model):
        yield from _unknown("model", "model", [assistant.model], models)
    if assistant.tool_choice not in (None, "auto", "required", "none", old and old.tool_choice):
        tools = after.toolbox(assistant.toolset).tools if assistant.toolset else {}
        yield from _unknown(
            "tool_choice", "tool in its toolset", [assistant.tool_choice or ""], tools
        )
    if assistant.public and assistant.roles:
        yield "public", "Visitors hold no roles. Clear the roles, or keep the assistant private."


def _unknown(field: str, kind: str, names: Iterable[str], known: Collection[str]) -> Found:
    absent = [name for name in names if name not in known]
    for name in absent[:_SUGGESTED]:
        yield field, f"There is no {kind} {name[:100]!r}.{suggestion(name, known)}"
    if len(absent) > _SUGGESTED:
        yield field, f"{len(absent) - _SUGGESTED} more are unknown."

"""The rule editor's form: reading it, and laying it out.

The server lays out each state of the form, so it is the same with and without JavaScript.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, get_args

from flask import request
from pydantic import ValidationError

from envoy_flask.blueprints.admin.condition_rows import Entries, Row
from envoy_flask.blueprints.admin.editing import EditorForm, in_order, known_roles, listed
from envoy_flask.blueprints.current import rt
from envoy_flask.blueprints.form_pages import Page
from envoy_flask.catalog.configuration import Configuration
from envoy_flask.catalog.definitions import MAX_CONDITIONS, RuleDefinition
from envoy_flask.catalog.edits import Edit, Fault, about_condition
from envoy_flask.catalog.rule_checks import faults_of
from envoy_flask.catalog.rule_fields import OPEN_KINDS, Offered, offered_fields
from envoy_flask.catalog.rule_words import PERIODS, clause, plain, sentence
from envoy_flask.errors import BadInput, Refusal
from envoy_flask.saves import Overtaken, read_opened
from envoy_flask.tools.rules import Condition, Period, roles_named


@dataclass(frozen=True)
class Draft:
    now: Configuration
    edit: Edit
    tools: Sequence[str]
    offered: Mapping[str, Offered]
    rows: Sequence[Row]

    @property
    def values(self) -> Mapping[str, Any]:
        return self.edit.values or {}

    @property
    def faults(self) -> list[Fault]:
        """What the form itself lacks. Saving checks the rest."""
        found = [] if self.tools else [("tools", "Choose at least one tool.")]
        for position, row in enumerate(self.rows):
            # A saved condition is sound, even one that compares with empty text.
            if row.problem and self.values["when"][position] == row.condition:
                found.append(("when", about_condition(position, row.problem)))
        effects = ("consent", "approver", "deny", "roles", "untrusted", "sends")
        if not any(self.values[name] for name in effects):
            found.append(("deny", "Choose who is asked, or have the rule deny the call."))
        return [Fault("rule", self.edit.name, *each) for each in found]


def opened(now: Configuration, key: str, values: Mapping[str, Any], *, new: bool) -> Draft:
    tools = values["tools"] or ([key] if key else [])
    offered = _offered(now, tools)
    rows = [Row(Entries.of(each), offered) for each in values["when"]]
    return Draft(now, Edit("rule", key, values, new), tools, offered, rows)


def posted(now: Configuration, key: str | None) -> Draft:
    """Without a key, it is a new rule."""
    form, before = request.form, _as_opened()
    tools = in_order(_tools(now), before.tools)
    offered = _offered(now, tools)
    entries = [Entries.posted(form, position) for position in range(MAX_CONDITIONS + 1)]
    # An untouched row keeps its saved form, where 7 and "7" may differ.
    untouched = {Entries.of(each): each for each in before.when}
    rows = [
        Row(each, offered) if each in untouched else Row(each, offered).settled()
        for each in entries
        if each.subject
    ]
    if any(row.entries.period not in get_args(Period) for row in rows):
        raise BadInput("Choose a period from the list.")
    denies = form.get("effect") == "deny"
    values = {
        "when": [untouched.get(row.entries) or row.condition for row in rows],
        "consent": "always" if "consent" in form and not denies else None,
        "approver": None if denies else _approver(listed("approver"), before),
        "deny": denies,
        "message": form.get("message", ""),
        "roles": listed("roles"),
        **{name: name in form for name in ("watch", "untrusted", "sends")},
    }
    name = key or _new_key(now, tools, values)
    values["tools"] = [] if tools == [name] else tools
    return Draft(now, Edit("rule", name, values, new=key is None), tools, offered, rows)


def render(
    draft: Draft,
    refusal: Refusal | None = None,
    template: str = "envoy/rules/editor.html",
    **context: Any,
) -> Page:
    now, form = draft.now, EditorForm(draft.now, [draft.edit], refusal)
    if isinstance(refusal, Overtaken) and "when" in refusal.clashes:
        theirs, yours = (_in_words(each) for each in refusal.clashes["when"])
        refusal.clashes = {**refusal.clashes, "when": (theirs, yours)}
    people = rt.people.of(now.owner)
    approvers = roles_named(draft.values["approver"])
    installed = now.inventory.tools
    kinds = [installed[name].field_kinds for name in draft.tools if name in installed]
    saved = None if form.new else now.gate_rules.get(form.name)
    return form.render(
        template,
        now=now,
        draft=draft,
        blank=Row(Entries(), draft.offered) if len(draft.rows) < MAX_CONDITIONS else None,
        words=sentence("", {**draft.values, "tools": draft.tools}),
        open_roots=[
            root
            for root in ("args", "facts", "state")
            if all(each.get(root) in OPEN_KINDS for each in kinds) and (kinds or root == "state")
        ],
        periods=PERIODS,
        roles=known_roles(now, people),
        approvers=approvers,
        unheld=sorted(set(approvers).difference(*(each.roles for each in people))),
        broken=faults_of(saved, installed) if saved else [],
        **context,
    )


def _tools(now: Configuration) -> list[str]:
    """Those ticked, after a button that picks several."""
    ticked, pick = request.form.getlist("tools"), request.form.get("pick")
    picked = [name for name, tool in now.inventory.tools.items() if tool.access == pick]
    return [] if pick == "none" else list(dict.fromkeys([*ticked, *picked]))


def _offered(now: Configuration, names: Sequence[str]) -> dict[str, Offered]:
    tools = [now.inventory.tools[name] for name in names if name in now.inventory.tools]
    with rt.store.read() as session:
        return offered_fields(session, now.owner, tools)


def _as_opened() -> RuleDefinition:
    """The fields that a form can spell in several ways, none of which is a change."""
    shown = read_opened(request.form)
    try:
        kept = {name: shown[name] for name in ("tools", "when", "approver") if shown.get(name)}
        return RuleDefinition.model_validate(kept)
    except ValidationError:
        return RuleDefinition()


def _approver(roles: list[str], before: RuleDefinition) -> str | list[str] | None:
    if set(roles) == set(roles_named(before.approver)):
        return before.approver
    return roles[0] if len(roles) == 1 else roles or None


def _new_key(now: Configuration, tools: Sequence[str], values: Mapping[str, Any]) -> str:
    if typed := request.form.get("key", "").strip():
        return re.sub(r"\s+", "-", typed)
    verb = "deny" if values["deny"] else "approve" if values["approver"] else "confirm"
    verb = verb if values["deny"] or values["approver"] or values["consent"] else "limit"
    stem = f"{verb}-{tools[0][:50] if len(tools) == 1 else f'{len(tools)}-tools'}"
    keys = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(key for key in keys if key not in now.rules)


def _in_words(conditions: Sequence[Mapping[str, Any]] | None) -> str:
    return " and ".join(plain(clause(Condition(**each))) for each in conditions or ())

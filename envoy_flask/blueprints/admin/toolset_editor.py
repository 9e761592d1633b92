"""The toolset editor's form: reading it, and laying out its tools and its preview."""

from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from authlib.common.security import is_secure_transport
from flask import render_template, request

from envoy_flask.blueprints.admin.editing import (
    EditorForm,
    configuration,
    in_order,
    known_roles,
    listed,
)
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.form_pages import Page
from envoy_flask.blueprints.oauth.discovery import issuer
from envoy_flask.calls.toolset_preview import preview, why_missing
from envoy_flask.catalog.describing import Described
from envoy_flask.catalog.edits import Edit
from envoy_flask.catalog.exposure import Exposure
from envoy_flask.catalog.saving import parse_all
from envoy_flask.person import Person
from envoy_flask.saves import read_opened
from envoy_flask.tools.rules import Rule

_VISITOR = "visitor"
# Stands in for the key of a toolset that has none yet.
_UNNAMED = "new-toolset.draft"


@dataclass(frozen=True)
class Row:
    about: Described
    chosen: bool
    rules: tuple[Rule, ...]


def read(key: str, *, new: bool) -> list[Edit]:
    """The toolset, then the rule that a button of its preview asks for."""
    opened = read_opened(request.form)
    toolset = {
        "description": request.form.get("description", ""),
        "tools": in_order(request.form.getlist("tools"), opened.get("tools")),
        "include": in_order(request.form.getlist("include"), opened.get("include")),
        "roles": listed("roles"),
    }
    edits = [Edit("toolset", key, toolset, new)]
    label, _, tool = request.form.get("add", "").partition(".")
    return [*edits, _labelling(tool, label)] if label in ("untrusted", "sends") else edits


def render(form: EditorForm) -> Page:
    now, people = form.configuration, _people()
    chosen = set(form.fields["tools"])
    toolbox = now.toolbox(None)
    groups: dict[str, list[Row]] = {}
    for name, tool in now.inventory.tools.items():
        row = Row(Described(tool), name in chosen, toolbox.rules.get(name, ()))
        groups.setdefault(now.inventory.plugin_of(name).name, []).append(row)
    absent = [name for name in form.fields["tools"] if name not in now.inventory.tools]
    others = [key for key in now.all_toolsets.keys if form.new or key != form.name]
    return form.render(
        "envoy/catalog/toolset_editor.html",
        now=now,
        agents_connect=_agents_connect(),
        groups=groups,
        missing={name: why_missing(rt.registry, toolbox, name) for name in absent},
        includable=list(dict.fromkeys([*others, *form.fields["include"]])),
        roles=known_roles(now, people),
        viewers=[*((_viewer_id(each), _label(each)) for each in people), (_VISITOR, "A visitor")],
        **_preview(form, people),
    )


def _agents_connect() -> bool:
    is_on = rt.store.config(person().owner).preferences.agents_connect
    return is_on and is_secure_transport(issuer())


def render_preview(form: EditorForm) -> str:
    return render_template("envoy/catalog/preview.html", **_preview(form, _people()))


def _labelling(tool: str, label: str) -> Edit:
    """Sets that one field, in a rule that binds every call of this tool and no other."""
    rules = configuration().gate_rules
    keys = (f"{tool[:50]}-exposure-{number}" if number else tool for number in count())

    def suits(rule: Rule | None) -> bool:
        return rule is None or (rule.tools == (tool,) and not rule.when and not rule.watch)

    key = next(key for key in keys if suits(rules.get(key)))
    return Edit("rule", key, {"tools": [tool], label: True}, amends=True)


def _people() -> list[Person]:
    me = person()
    return [me, *(other for other in rt.people.of(me.owner) if other.id != me.id)]


def _viewer_id(someone: Person) -> str:
    return f"user:{someone.id}"


def _label(someone: Person) -> str:
    return f"{someone.name} ({', '.join(sorted(someone.roles)) or 'no roles'})"


def _preview(form: EditorForm, people: list[Person]) -> dict[str, Any]:
    viewer_id = request.values.get("viewer")
    viewer = next((each for each in people if _viewer_id(each) == viewer_id), people[0])
    if viewer_id == _VISITOR:
        viewer = Person.visitor("", viewer.owner)
    key = form.name if form.name in form.configuration.all_toolsets and not form.new else _UNNAMED
    well_formed, _ = parse_all([replace(form.edits[0], name=key)])
    draft = form.configuration.with_changes(well_formed)
    result = preview(rt.calls, draft, key, viewer)
    binding = draft.toolbox(key).rules
    rules = (rule for offer in result.offers for rule in binding.get(offer.name, ()))
    approvers = {role for rule in rules for role in rule.approvers}
    return {
        "preview": result,
        "exposure": Exposure.of(draft.toolbox(key)),
        "viewer": viewer,
        "viewer_id": viewer_id,
        "unheld": sorted(approvers.difference(*(each.roles for each in people))),
    }

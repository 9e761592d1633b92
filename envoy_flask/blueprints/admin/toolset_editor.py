"""The toolset editor's form: reading it, and laying out its tools and its preview."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from flask import render_template, request

from envoy_flask.blueprints.admin.editing import (
    EditorForm,
    known_roles,
    listed,
)
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.form_pages import Page
from envoy_flask.calls.toolset_preview import preview, why_missing
from envoy_flask.catalog.describing import Described
from envoy_flask.catalog.edits import Edit
from envoy_flask.catalog.exposure import Exposure
from envoy_flask.catalog.saving import parse_all
from envoy_flask.person import Person
from envoy_flask.saves import read_opened

_VISITOR = "visitor"
# Stands in for the key of a toolset that has none yet.
_UNNAMED = "new-toolset.draft"


@dataclass(frozen=True)
class Row:
    about: Described
    chosen: bool
    rule: Mapping[str, Any]
    errors: Mapping[str, str]


def read(key: str, *, new: bool) -> list[Edit]:
    """The toolset, then the rule of every tool that the form showed."""
    opened = read_opened(request.form)
    toolset = {
        "description": request.form.get("description", ""),
        "tools": _in_order(request.form.getlist("tools"), opened.get("tools")),
        "include": _in_order(request.form.getlist("include"), opened.get("include")),
        "roles": listed("roles"),
    }
    shown = [name.removeprefix("limit.") for name in request.form if name.startswith("limit.")]
    return [
        Edit("toolset", key, toolset, new),
        *(Edit("rule", name, _rule(name)) for name in shown),
    ]


def render(form: EditorForm) -> Page:
    now, people = form.configuration, _people()
    chosen = set(form.fields["tools"])
    rules = {tool: rule.model_dump() for tool, rule in now.rules.items()}
    rules |= {edit.name: dict(edit.values or {}) for edit in form.edits[1:]}
    groups: dict[str, list[Row]] = {}
    for name, tool in now.inventory.tools.items():
        errors = form.rejected.about("rule", name) if form.rejected else {}
        row = Row(Described(tool), name in chosen, rules.get(name, {}), errors)
        groups.setdefault(now.inventory.plugin_of(name).name, []).append(row)
    absent = [name for name in form.fields["tools"] if name not in now.inventory.tools]
    toolbox = now.toolbox(None)
    others = [key for key in now.all_toolsets.keys if form.new or key != form.name]
    return form.render(
        "envoy/catalog/toolset_editor.html",
        now=now,
        groups=groups,
        missing={name: why_missing(rt.registry, toolbox, name) for name in absent},
        includable=list(dict.fromkeys([*others, *form.fields["include"]])),
        roles=known_roles(now, people),
        viewers=[*((_viewer_id(each), _label(each)) for each in people), (_VISITOR, "A visitor")],
        **_preview(form, people),
    )


def render_preview(form: EditorForm) -> str:
    return render_template("envoy/catalog/preview.html", **_preview(form, _people()))


def _rule(tool: str) -> dict[str, Any]:
    return {
        "consent": "always" if f"ask.{tool}" in request.form else None,
        "roles": listed(f"limit.{tool}"),
        "approver": request.form.get(f"approver.{tool}", "").strip() or None,
        **{
            name: f"{name}.{tool}" in request.form or request.form.get("add") == f"{name}.{tool}"
            for name in ("untrusted", "sends")
        },
    }


def _in_order(chosen: list[str], before: object) -> list[str]:
    """Boxes are posted in the page's order, which must not count as a change."""
    names = before if isinstance(before, list) else []
    place = {str(name): index for index, name in enumerate(names)}
    return sorted(chosen, key=lambda name: place.get(name, len(place)))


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
    well_formed, _ = parse_all([replace(form.edits[0], name=key), *form.edits[1:]])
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

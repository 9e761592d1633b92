"""What the catalog's editors share: opening, reading and saving a form."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from flask import request, url_for

from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.form_pages import Page, render_form
from envoy_flask.blueprints.view import notify
from envoy_flask.catalog.configuration import Configuration, load_configuration
from envoy_flask.catalog.doubts import doubts
from envoy_flask.catalog.edits import Edit, Rejected, Stale
from envoy_flask.catalog.saving import Author, Deleted, save
from envoy_flask.errors import Refusal
from envoy_flask.person import Person
from envoy_flask.saves import (
    Overtaken,
    read_opened,
)

_STARTING_POINTS = ("copy", "tool", "toolset")


@dataclass(frozen=True)
class EditorForm:
    """A form as it is to be shown. Its first edit is the thing that it is about."""

    configuration: Configuration
    edits: Sequence[Edit]
    refusal: Refusal | None = None

    @classmethod
    def open(cls, kind: str, name: str) -> "EditorForm":
        now = configuration()
        return cls(now, [Edit(kind, name, now.require(kind, name))])

    @classmethod
    def blank(cls, kind: str, values: Mapping[str, Any]) -> "EditorForm":
        return cls(configuration(), [Edit(kind, "", values, new=True)])

    @property
    def name(self) -> str:
        return self.edits[0].name

    @property
    def new(self) -> bool:
        return self.edits[0].new

    @property
    def action(self) -> str:
        """Where it posts to, which moves when its thing is deleted meanwhile."""
        naming: dict[str, Any] = {"name" if self.edits[0].kind == "prompt" else "key": self.name}
        # What a new thing started from stays in the address, which a draft is kept under.
        start: dict[str, Any] = {
            name: values for name, values in request.args.lists() if name in _STARTING_POINTS
        }
        return url_for(".new", **start) if self.new else url_for(".edit", **naming)

    @property
    def fields(self) -> Mapping[str, Any]:
        return self.edits[0].values or {}

    @property
    def rejected(self) -> Rejected | None:
        return self.refusal if isinstance(self.refusal, Rejected) else None

    @property
    def errors(self) -> dict[str, str]:
        return self.rejected.about(self.edits[0].kind, self.name) if self.rejected else {}

    @property
    def cases(self) -> dict[str, list[str]]:
        """Those that a change to this thing could break, by assistant."""
        now, kind = self.configuration, self.edits[0].kind
        if self.new or not now.cases:
            return {}
        if kind == "prompt":
            affected = now.assistants_with_prompt(self.name)
        elif kind == "toolset":
            affected = [
                key
                for key, each in now.assistants.items()
                if each.toolset and self.name in now.all_toolsets.mentions(each.toolset)
            ]
        else:
            affected = [self.name] if kind == "assistant" else []
        return {key: cases for key in affected if (cases := now.cases_of(key))}

    def render(self, template: str, **context: Any) -> Page:
        return render_form(template, self.fields, self.refusal, form=self, **context)


def submit(edits: Sequence[Edit]) -> EditorForm | None:
    """Save a posted form. Returns None once it is saved, or else the form to show again."""
    try:
        changes = save(rt.catalog, Author.of(person()), edits, opened=read_opened(request.form))
    except (Rejected, Overtaken) as refusal:
        return EditorForm(configuration(), edits, refusal)
    except Deleted as refusal:
        return EditorForm(configuration(), [replace(edits[0], new=True), *edits[1:]], refusal)
    for doubt in doubts(rt.catalog, rt.people, person().owner, changes):
        notify(doubt, "warning")
    return None


def save_from_button(edit: Edit, done: str) -> bool:
    """A button acts on a whole thing, so it is refused if that changed after its page was read."""
    try:
        save(rt.catalog, Author.of(person()), [edit], seen=serial(request.form.get("seen")))
    except (Rejected, Stale) as refusal:
        notify(refusal.message, "error")
        return False
    notify(done)
    return True


def configuration() -> Configuration:
    return load_configuration(rt.catalog, person().owner)


def serial(text: str | None) -> int:
    """A row's id from a request, or 0 for anything else."""
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 19 else 0


def listed(name: str) -> list[str]:
    """The values of ticked boxes and of fields that list several with commas."""
    parts = (part.strip() for value in request.form.getlist(name) for part in value.split(","))
    return list(dict.fromkeys(part for part in parts if part))


def in_order(chosen: list[str], before: object) -> list[str]:
    """Boxes are posted in the page's order, which must not count as a change."""
    names = before if isinstance(before, list) else []
    place = {str(name): index for index, name in enumerate(names)}
    return sorted(chosen, key=lambda name: place.get(name, len(place)))


def known_roles(now: Configuration, people: Iterable[Person]) -> list[str]:
    """Those that somebody holds, or that the configuration names already."""
    holders = [*people, *now.toolsets.values(), *now.rules.values(), *now.assistants.values()]
    roles = {role for holder in holders for role in getattr(holder, "roles", ())}
    roles |= {role for rule in now.gate_rules.values() for role in rule.approvers}
    return sorted(role for role in roles if isinstance(role, str) and "," not in role)

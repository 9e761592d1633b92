"""What the forms for prompts, toolsets and assistants share: opening, reading and saving one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from flask import render_template, request, url_for

from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.view import notify
from envoy_flask.catalog.configuration import Configuration, load_configuration
from envoy_flask.catalog.diffs import differences
from envoy_flask.catalog.doubts import doubts
from envoy_flask.catalog.edits import Edit, Fault, Rejected, Stale
from envoy_flask.catalog.merging import THEIRS, YOURS, Meanwhile
from envoy_flask.catalog.saving import Author, parse_all, save
from envoy_flask.db.tables.change import Change
from envoy_flask.person import Person

Page = tuple[str, int]


@dataclass(frozen=True)
class EditorForm:
    """A form as it is to be shown. Its first edit is the thing that it is about."""

    configuration: Configuration
    seen: int
    edits: Sequence[Edit]
    rejected: Rejected | None = None
    overtaken_by: list[Change] = field(default_factory=list)

    @classmethod
    def open(cls, kind: str, name: str) -> "EditorForm":
        now = configuration()
        return cls(now, now.revision, [Edit(kind, name, now.require(kind, name))])

    @classmethod
    def blank(cls, kind: str, values: Mapping[str, Any]) -> "EditorForm":
        now = configuration()
        return cls(now, now.revision, [Edit(kind, "", values, new=True)])

    @property
    def name(self) -> str:
        return self.edits[0].name

    @property
    def new(self) -> bool:
        return self.edits[0].new

    @property
    def action(self) -> str:
        """Where it posts to, which moves when its thing is renamed or deleted meanwhile."""
        naming: dict[str, Any] = {"name" if self.edits[0].kind == "prompt" else "key": self.name}
        return url_for(".new") if self.new else url_for(".edit", **naming)

    @property
    def fields(self) -> Mapping[str, Any]:
        return self.edits[0].values or {}

    @property
    def errors(self) -> dict[str, str]:
        return self.rejected.about(self.edits[0].kind, self.name) if self.rejected else {}

    def render(self, template: str, **context: Any) -> Page:
        status = Rejected.status if self.rejected else Stale.status if self.overtaken_by else 200
        return render_template(template, form=self, differences=differences, **context), status


class Submission:
    """A posted form, set against the revision at which it was opened."""

    def __init__(self) -> None:
        self._seen = serial(request.form.get("seen"))
        self._meanwhile = Meanwhile.since(rt.catalog, person().owner, self._seen)

    def as_opened(self, kind: str, name: str) -> Mapping[str, Any]:
        present = self._meanwhile.followed(Edit(kind, name, None)).name
        return self._meanwhile.as_opened(kind, present) or {}

    def unsaved(self, edits: Sequence[Edit], rejected: Rejected | None = None) -> EditorForm:
        return EditorForm(self._meanwhile.now, self._seen, edits, rejected)

    def save(self, edits: Sequence[Edit]) -> EditorForm | None:
        """None once it is saved, or else the form to show again."""
        followed = list(map(self._meanwhile.followed, edits))
        if followed != list(edits) and self._meanwhile.changes_to(followed):
            return self._overtaken(edits)
        edits = followed
        try:
            _refuse_markers(edits[0])
            changes = save(
                rt.catalog, Author.of(person()), self._meanwhile.touched(edits), seen=self._seen
            )
        except Rejected as rejected:
            return self.unsaved(edits, rejected)
        except Stale:
            return self._overtaken(edits)
        for doubt in doubts(rt.catalog, rt.people, person().owner, changes):
            notify(doubt, "warning")
        return None

    def _overtaken(self, edits: Sequence[Edit]) -> EditorForm:
        meanwhile = Meanwhile.since(rt.catalog, person().owner, self._seen)
        followed = list(map(meanwhile.followed, edits))
        if not (theirs := meanwhile.changes_to(followed)):
            meanwhile.now.require(edits[0].kind, edits[0].name)
        rebased = list(map(meanwhile.rebased, followed))
        return EditorForm(meanwhile.now, meanwhile.now.revision, rebased, overtaken_by=theirs)


def _refuse_markers(edit: Edit) -> None:
    for name, value in (edit.values or {}).items():
        if isinstance(value, str) and YOURS in value and THEIRS in value:
            problem = (
                "Keep the lines that you want, and remove those with <<<<<<<, ======= and >>>>>>>."
            )
            raise Rejected([Fault(edit.kind, edit.name, name, problem)])


def configuration() -> Configuration:
    return load_configuration(rt.catalog, person().owner)


def as_if_saved(now: Configuration, edits: Sequence[Edit]) -> Configuration:
    """With those of the edits that are well formed."""
    return now.with_changes(parse_all(edits)[0])


def serial(text: str | None) -> int:
    """A row's id from a request, or 0 for anything else."""
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 19 else 0


def listed(name: str) -> list[str]:
    """The values of ticked boxes and of fields that list several with commas."""
    parts = (part.strip() for value in request.form.getlist(name) for part in value.split(","))
    return list(dict.fromkeys(part for part in parts if part))


def known_roles(now: Configuration, people: Iterable[Person]) -> list[str]:
    """Those that somebody holds, or that the configuration names already."""
    holders = [*people, *now.toolsets.values(), *now.rules.values(), *now.assistants.values()]
    roles = {role for holder in holders for role in getattr(holder, "roles", ())}
    roles |= {rule.approver for rule in now.rules.values() if rule.approver}
    return sorted(role for role in roles if isinstance(role, str) and "," not in role)

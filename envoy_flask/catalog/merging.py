"""Saving a form that was opened a while ago, without undoing what others did meanwhile."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import chain
from typing import Any

from envoy_flask.catalog.configuration import Configuration, read_configuration
from envoy_flask.catalog.definitions import RuleDefinition
from envoy_flask.catalog.edits import Edit, Rejected
from envoy_flask.catalog.history import changes_since
from envoy_flask.catalog.reading import Catalog
from envoy_flask.db.tables.change import Change

Values = Mapping[str, Any]
YOURS, THEIRS = "<<<<<<< yours", ">>>>>>> theirs"
_Hunk = tuple[int, int, list[str]]


@dataclass(frozen=True)
class Meanwhile:
    """The configuration as it is now, and the changes since a form was opened."""

    now: Configuration
    changes: list[Change]
    """Those of a renamed prompt carry its present name."""
    renamed: dict[str, str]

    @classmethod
    def since(cls, catalog: Catalog, owner: str, seen: int) -> "Meanwhile":
        inventory = catalog.inventory(owner)
        with catalog.store.read() as session:
            now = read_configuration(session, owner, inventory)
            changes = changes_since(session, owner, seen)
        renamed: dict[str, str] = {}
        for change in reversed(changes):
            if change.action == "renamed" and change.after:
                renamed[change.name] = renamed.get(change.after["name"], change.after["name"])
            if change.kind == "prompt":
                change.name = renamed.get(change.name, change.name)
        return cls(now, changes, renamed)

    def followed(self, edit: Edit) -> Edit:
        """The edit under its thing's present name, or as new where that has been deleted."""
        if edit.new or edit.kind == "rule":
            return edit
        name = self.renamed.get(edit.name, edit.name) if edit.kind == "prompt" else edit.name
        return replace(edit, name=name, new=self.now.values(edit.kind, name) is None)

    def as_opened(self, kind: str, name: str) -> Values | None:
        for change in self.changes:
            if (change.kind, change.name) == (kind, name):
                return change.before
        return self.now.values(kind, name)

    def touched(self, edits: Sequence[Edit]) -> list[Edit]:
        """Those in which the author altered something. A form also posts what they left alone."""
        return [
            edit
            for edit in edits
            # Saving an automation, even unchanged, makes it run as the author.
            if edit.new
            or edit.kind == "automation"
            or _normalised(edit) != self.as_opened(edit.kind, edit.name)
        ]

    def changes_to(self, edits: Sequence[Edit]) -> list[Change]:
        subjects = {(edit.kind, edit.name) for edit in edits}
        return [change for change in self.changes if (change.kind, change.name) in subjects]

    def rebased(self, edit: Edit) -> Edit:
        """With the others' changes folded in. Where both changed a plain field, the edit wins."""
        blank = RuleDefinition().model_dump() if edit.kind == "rule" else None
        base = self.as_opened(edit.kind, edit.name) or blank
        theirs = self.now.values(edit.kind, edit.name) or blank
        mine = _normalised(edit) or blank
        if edit.new or base is None or theirs is None or mine is None:
            return edit
        merged = {key: _MERGES.get(key, _merge)(base[key], mine[key], theirs[key]) for key in mine}
        return replace(edit, values=merged)


def _normalised(edit: Edit) -> Values | None:
    try:
        definition = edit.parse()
    except Rejected:
        return edit.values
    return None if definition is None else definition.model_dump()


def _merge(base: Any, mine: Any, theirs: Any) -> Any:
    if mine == base:
        return theirs
    if isinstance(mine, list):
        has_reordered = [item for item in mine if item in base] != [
            item for item in base if item in mine
        ]
        first, second = (mine, theirs) if has_reordered else (theirs, mine)
        kept = [item for item in first if item in second or item not in base]
        return kept + [item for item in second if item not in base and item not in first]
    return mine


def _merge_roles(base: list[str], mine: list[str], theirs: list[str]) -> list[str]:
    """No roles means everyone, so a merge must never come to that by itself."""
    if mine == base or theirs == base:
        return theirs if mine == base else mine
    if not (mine and theirs):
        return mine or theirs
    merged: list[str] = _merge(base, mine, theirs) if base else [r for r in mine if r in theirs]
    return merged or theirs


def _merge_lines(base: str, mine: str, theirs: str) -> str:
    """Changes that overlap are both kept, between markers."""
    lines = base.split("\n")
    sides = [_hunks(lines, text.split("\n")) for text in (mine, theirs)]
    spans: list[list[int]] = []
    for start, end, _ in sorted(chain(*sides)):
        if spans and (start < spans[-1][1] or start == end == spans[-1][0] == spans[-1][1]):
            spans[-1][1] = max(end, spans[-1][1])
        else:
            spans.append([start, end])
    merged, done = [], 0
    for start, end in spans:
        ours, others = (_applied(lines, hunks, start, end) for hunks in sides)
        merged += lines[done:start]
        if ours == lines[start:end] or others in (lines[start:end], ours):
            merged += others if ours == lines[start:end] else ours
        else:
            merged += [YOURS, *ours, "=======", *others, THEIRS]
        done = end
    return "\n".join(merged + lines[done:])


def _hunks(old: list[str], new: list[str]) -> list[_Hunk]:
    changes = SequenceMatcher(None, old, new).get_opcodes()
    return [(start, end, new[a:b]) for kind, start, end, a, b in changes if kind != "equal"]


def _applied(lines: list[str], hunks: list[_Hunk], start: int, end: int) -> list[str]:
    """That span of the lines with one side's changes. An insertion at its edge is not in it."""
    part = lines[start:end]
    for first, last, new in reversed(hunks):
        is_at_an_edge = first == last and start != end and first in (start, end)
        if start <= first and last <= end and not is_at_an_edge:
            part[first - start : last - start] = new
    return part


_MERGES: dict[str, Callable[[Any, Any, Any], Any]] = {
    "roles": _merge_roles,
    "body": _merge_lines,
    "message": _merge_lines,
}

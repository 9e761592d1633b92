"""Saving a form that was opened a while ago, without undoing what others did meanwhile."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from envoy_flask.catalog.configuration import Configuration, read_configuration
from envoy_flask.catalog.definitions import RuleDefinition
from envoy_flask.catalog.edits import Edit, Rejected
from envoy_flask.catalog.history import changes_since
from envoy_flask.catalog.reading import Catalog
from envoy_flask.db.tables.change import Change

Values = Mapping[str, Any]


@dataclass(frozen=True)
class Meanwhile:
    """The configuration as it is now, and the changes since a form was opened."""

    now: Configuration
    changes: list[Change]

    @classmethod
    def since(cls, catalog: Catalog, owner: str, seen: int) -> "Meanwhile":
        inventory = catalog.inventory(owner)
        with catalog.store.read() as session:
            now = read_configuration(session, owner, inventory)
            return cls(now, changes_since(session, owner, seen))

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
        """The edit with the others' changes folded in. Where both changed a field, it wins."""
        blank = RuleDefinition().model_dump() if edit.kind == "rule" else None
        base = self.as_opened(edit.kind, edit.name) or blank
        theirs = self.now.values(edit.kind, edit.name) or blank
        mine = _normalised(edit) or blank
        if edit.new or base is None or theirs is None or mine is None:
            return edit
        return replace(
            edit, values={key: _merge(base[key], mine[key], theirs[key]) for key in mine}
        )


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
        kept = [item for item in mine if item in theirs or item not in base]
        return kept + [item for item in theirs if item not in base and item not in mine]
    return mine

"""The one way to change an owner's catalog, for forms, the API and imports alike."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from envoy_flask.catalog.checking import find_faults
from envoy_flask.catalog.configuration import Configuration, Wanted, read_configuration
from envoy_flask.catalog.definitions import (
    KINDS,
    AutomationDefinition,
    Definition,
    PromptDefinition,
    ToolsetDefinition,
)
from envoy_flask.catalog.edits import Edit, Fault, Rejected, Stale
from envoy_flask.catalog.reading import Catalog
from envoy_flask.catalog.schedules import next_times
from envoy_flask.db.store import database_now
from envoy_flask.db.tables.assistant import Assistant
from envoy_flask.db.tables.automation import Automation, Run
from envoy_flask.db.tables.case import Case
from envoy_flask.db.tables.change import Change, append_change, hold_history
from envoy_flask.db.tables.prompt import Prompt, PromptVersion
from envoy_flask.db.tables.toolset import SavedToolset, ToolRule
from envoy_flask.db.totals import changing_policy
from envoy_flask.errors import Conflict
from envoy_flask.person import Person
from envoy_flask.saves import (
    Values,
    changed_fields,
)

_TABLES: dict[str, tuple[type[Any], str]] = {
    "toolset": (SavedToolset, "key"),
    "rule": (ToolRule, "key"),
    "assistant": (Assistant, "key"),
    "automation": (Automation, "key"),
    "case": (Case, "key"),
}


class Deleted(Conflict):
    def __init__(self) -> None:
        super().__init__(
            "Someone deleted this while you were editing, so nothing was saved. "
            "Save to create it again."
        )


@dataclass(frozen=True)
class Author:
    owner: str
    name: str
    id: str | None = None

    @classmethod
    def of(cls, person: Person) -> "Author":
        return cls(person.owner, person.name, person.id)


def save(
    catalog: Catalog,
    author: Author,
    edits: Sequence[Edit],
    *,
    opened: Values | None = None,
    seen: int | None = None,
    dry_run: bool = False,
) -> list[Change]:
    """Make all the edits or none, and return what changed.

    A form gives `opened`, and only the fields that differ from it are saved. A PUT or a button
    may give `seen`, the revision that was read: `Stale` is raised if one of the same things has
    changed since. `Rejected` has every fault.
    """
    catalog.registry.wait_for(_tools_named(edits), catalog.disabled_plugins(author.owner))
    inventory = catalog.inventory(author.owner)
    names_a_model = any(edit.values and edit.values.get("model") for edit in edits)
    models = [choice.id for choice in catalog.models.offered(author.owner)] if names_a_model else []

    with catalog.store.write() as session:
        # Two edits that are each sound could close a cycle together.
        hold_history(session, author.owner)
        before = read_configuration(session, author.owner, inventory)
        if opened is not None:
            edits = _as_changed(edits, opened, before)
        edits = [_keeping_pause(session, author.owner, edit) for edit in edits]
        wanted, faults = parse_all([e.applied_to(before.values(e.kind, e.name)) for e in edits])
        if faults:
            raise Rejected(faults)
        wanted = {(e.kind, e.name): _completed(e, wanted[e.kind, e.name], before) for e in edits}
        after = before.with_changes(wanted)
        changes = [
            _describe(author, kind, name, before, after)
            for (kind, name), definition in wanted.items()
            if definition != before.saved(kind).get(name)
        ]
        if seen is not None:
            later = select(Change).where(Change.owner == author.owner, Change.id > seen)
            _refuse_if_stale(edits, changes, session.scalars(later.order_by(Change.id)).all())
        if faults := find_faults(edits, before, after, models):
            raise Rejected(faults)
        if not dry_run:
            has_rules = any(change.kind == "rule" for change in changes)
            with changing_policy(session, author.owner) if has_rules else nullcontext():
                for change in changes:
                    _write(session, author, change, wanted[change.kind, change.name])
            for (kind, name), definition in wanted.items():
                if kind == "automation" and definition:
                    _arm(session, author, name, before.automations.get(name))
    return changes


def _as_changed(edits: Sequence[Edit], opened: Values, now: Configuration) -> list[Edit]:
    """With the form's own edit, the first, cut down to what its author changed."""
    edit, *others = edits
    if edit.new:
        return list(edits)
    edit.parse()
    if (saved := now.values(edit.kind, edit.name)) is None:
        raise Deleted
    posted = KINDS[edit.kind].model_validate(edit.values).model_dump()
    # An automation runs as whoever saves it, even unchanged, so they must have seen what it does.
    relies_on = ("assistant", "message") if edit.kind == "automation" else ()
    changed = changed_fields(opened, posted, saved, relies_on)
    return [replace(edit, values=changed, amends=True), *others] if changed else others


def _keeping_pause(session: Session, owner: str, edit: Edit) -> Edit:
    """A whole definition, as in a file, was written with no thought of a pause that Envoy made."""
    if edit.kind != "automation" or edit.amends or edit.values is None:
        return edit
    row = session.get(Automation, (owner, edit.name))
    if row and row.paused and row.paused_reason and row.user_id:
        return replace(edit, values={**edit.values, "paused": True})
    return edit


def _arm(session: Session, author: Author, key: str, before: AutomationDefinition | None) -> None:
    """Make the author the automation's person, and set its next time."""
    row = session.get_one(Automation, (author.owner, key), with_for_update=True)
    if author.id:
        row.user_id, row.user_name = author.id, author.name
    if row.paused:
        row.next_at = None
    elif row.user_id is None:
        row.pause(session, "It was imported with nobody to run as. It runs as whoever resumes it.")
    else:
        if before is None or before.paused:
            row.failures, row.paused_reason, row.is_pause_untold = 0, None, False
        # A time that is due stays, so that saving does not skip a run.
        if not (row.next_at and before and before.when == (row.schedule, row.timezone)):
            now = database_now(session)
            row.next_at = (
                next_times(row.schedule, row.timezone, now, 1)[0] if row.schedule else None
            )


def rename_prompt(catalog: Catalog, author: Author, name: str, new_name: str) -> None:
    """It keeps its versions, and the assistants that list it follow."""
    inventory = catalog.inventory(author.owner)
    with catalog.store.write() as session:
        hold_history(session, author.owner)
        before = read_configuration(session, author.owner, inventory)
        values = before.require("prompt", name)
        if new_name == name:
            return
        if faults := find_faults([Edit("prompt", new_name, values, new=True)], before, before, ()):
            raise Rejected(faults)
        session.execute(
            update(Prompt).filter_by(owner=author.owner, name=name).values(name=new_name)
        )
        renamed = _describe(author, "prompt", name, before, before)
        renamed.action, renamed.after = "renamed", {"name": new_name, **values}
        append_change(session, renamed)
        for key in before.assistants_with_prompt(name):
            old = before.assistants[key]
            prompts = [new_name if each == name else each for each in old.prompts]
            new = old.model_copy(update={"prompts": prompts})
            after = before.with_changes({("assistant", key): new})
            _write(session, author, _describe(author, "assistant", key, before, after), new)


def parse_all(edits: Sequence[Edit]) -> tuple[Wanted, list[Fault]]:
    """The definitions that are well formed, and the faults of the others."""
    wanted, faults = {}, list[Fault]()
    for edit in edits:
        try:
            wanted[edit.kind, edit.name] = edit.parse()
        except Rejected as rejected:
            faults += rejected.faults
    return wanted, faults


def _completed(edit: Edit, definition: Definition | None, now: Configuration) -> Definition | None:
    declared = None if edit.amends else now.declared(edit.kind, edit.name)
    if declared and isinstance(definition, ToolsetDefinition):
        return definition.laid_over(declared)
    return definition


def _tools_named(edits: Sequence[Edit]) -> set[str]:
    naming = [edit.applied_to(None) for edit in edits if edit.kind in ("toolset", "rule")]
    listed = {name for each in parse_all(naming)[0].values() for name in getattr(each, "tools", ())}
    return listed | {edit.name for edit in edits if edit.kind == "rule"}


def _refuse_if_stale(edits: Sequence[Edit], mine: list[Change], theirs: Sequence[Change]) -> None:
    touched = {(change.kind, change.name) for change in mine}
    # An automation that is saved unchanged still changes hands.
    touched |= {(edit.kind, edit.name) for edit in edits if edit.kind == "automation"}
    for change in reversed(theirs):
        if (change.kind, change.name) in touched:
            raise Stale(change)


def _describe(
    author: Author, kind: str, name: str, before: Configuration, after: Configuration
) -> Change:
    old, new = before.values(kind, name), after.values(kind, name)
    if old is None:
        action = "set" if kind == "rule" else "created"
    elif new is None:
        action = "cleared" if kind == "rule" else "deleted"
    elif name not in before.saved(kind):
        action = "overrode"
    elif name not in after.saved(kind):
        action = "reset"
    elif old.get("archived") != new.get("archived"):
        action = "archived" if new["archived"] else "unarchived"
    else:
        action = "edited"
    return Change(
        owner=author.owner,
        actor_id=author.id,
        actor_name=author.name,
        kind=kind,
        name=name,
        action=action,
        before=old,
        after=new,
    )


def _write(session: Session, author: Author, change: Change, definition: Definition | None) -> None:
    if isinstance(definition, PromptDefinition):
        change.version = _write_prompt(session, author, change.name, definition)
    else:
        table, naming = _TABLES[change.kind]
        identity = {"owner": author.owner, naming: change.name}
        if definition is None:
            session.delete(session.get(table, identity))
            if table is Automation:
                session.execute(delete(Run).filter_by(owner=author.owner, automation=change.name))
        else:
            session.merge(table(**identity, **definition.model_dump()))
    append_change(session, change)


def _write_prompt(session: Session, author: Author, name: str, wanted: PromptDefinition) -> int:
    prompt = session.scalar(select(Prompt).filter_by(owner=author.owner, name=name))
    if prompt is None:
        session.add(prompt := Prompt(owner=author.owner, name=name))
        session.flush()
    prompt.description, prompt.archived = wanted.description, wanted.archived
    newest = select(PromptVersion.body).filter_by(prompt_id=prompt.id, number=prompt.version)
    if session.scalar(newest) != wanted.body:
        prompt.version += 1
        session.add(
            PromptVersion(
                prompt_id=prompt.id,
                number=prompt.version,
                body=wanted.body,
                author_id=author.id,
                author_name=author.name,
            )
        )
    return prompt.version

"""Warnings about definitions that were saved, but are probably mistakes."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from envoy_flask.catalog.reading import Catalog
from envoy_flask.db.tables.change import Change
from envoy_flask.host.people import People
from envoy_flask.text import suggestion
from envoy_flask.tools.rules import roles_named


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

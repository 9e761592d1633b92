"""Reading the history of changes and of a prompt's versions."""

from sqlalchemy import select
from sqlalchemy.orm import defer

from envoy_flask.catalog.reading import Catalog
from envoy_flask.db.tables.change import Change
from envoy_flask.db.tables.prompt import IS_NEWEST, Prompt, PromptVersion
from envoy_flask.errors import Missing


def latest_changes(
    catalog: Catalog,
    owner: str | None,
    limit: int,
    *,
    kind: str | None = None,
    name: str | None = None,
    before: int | None = None,
) -> list[Change]:
    """Newest first. With no owner, the operators' changes to the installation."""
    query = select(Change).where(Change.owner == owner).order_by(Change.id.desc()).limit(limit)
    if kind:
        query = query.where(Change.kind == kind)
    if name:
        query = query.where(Change.name == name)
    if before:
        query = query.where(Change.id < before)
    with catalog.store.read() as session:
        return list(session.scalars(query))


def versions_of(catalog: Catalog, owner: str, name: str) -> list[PromptVersion]:
    """Newest first, without their bodies."""
    query = select(PromptVersion).join(Prompt).where(Prompt.owner == owner, Prompt.name == name)
    query = query.options(defer(PromptVersion.body)).order_by(PromptVersion.number.desc())
    with catalog.store.read() as session:
        return list(session.scalars(query))


def version_of(catalog: Catalog, owner: str, name: str, number: int) -> PromptVersion:
    query = select(PromptVersion).join(Prompt).where(Prompt.owner == owner, Prompt.name == name)
    # The database would refuse to compare a number beyond its column's range.
    query = query.where(PromptVersion.number == max(0, min(number, 2**31 - 1)))
    with catalog.store.read() as session:
        found = session.scalars(query).first()
    if found is None:
        raise Missing(f"The prompt {name!r} has no version {number}.")
    return found


def newest_versions(catalog: Catalog, owner: str) -> dict[str, PromptVersion]:
    """By the prompt's name, without their bodies."""
    query = select(Prompt.name, PromptVersion).join(PromptVersion, IS_NEWEST)
    query = query.where(Prompt.owner == owner).options(defer(PromptVersion.body))
    with catalog.store.read() as session:
        return {row.name: row.PromptVersion for row in session.execute(query)}

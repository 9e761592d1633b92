"""What admins review: ratings, and the calls that people declined or edited."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, NamedTuple, TypeVar

from pydantic import Field
from sqlalchemy import ColumnElement, Select, Text, func, literal, select, text, tuple_, type_coerce
from sqlalchemy.orm import Session, aliased, defer
from sqlalchemy.orm.attributes import set_committed_value

from envoy_flask.audit.ledger import cursor_of, moment_of
from envoy_flask.chats.excerpts import mask_later_secrets
from envoy_flask.db.tables.base import UtcTime
from envoy_flask.db.tables.feedback import Feedback
from envoy_flask.db.tables.ledger import ARGUMENTS, IS_CORRECTION, LedgerEntry
from envoy_flask.db.tables.prompt import Prompt, PromptVersion
from envoy_flask.errors import Missing
from envoy_flask.forms import Form

T = TypeVar("T")
_MOST_CHOICES = 500


class Filter(Form):
    assistant: str | None = None
    prompt: str | None = Field(default=None, description="A prompt's name.")
    version: int | None = Field(default=None, ge=1, lt=2**31, description="A prompt's version.")
    limit: int = Field(default=25, ge=1, le=100)


class RatingFilter(Filter):
    rating: Literal["up", "down"] | None = None
    before: Annotated[str, Field(pattern=r"^[0-9]{1,17}-[0-9a-f]{32}$")] | None = None


class CorrectionFilter(Filter):
    decision: Literal["declined", "edited"] | None = None
    before: Annotated[str, Field(pattern=r"^[0-9]{1,17}-[0-9]{1,18}$")] | None = None


class Version(NamedTuple):
    name: str
    number: int


@dataclass(frozen=True)
class Page(Generic[T]):
    rows: list[T]
    """Newest first."""
    next: str | None
    """The `before` of the following page."""


def rating(session: Session, owner: str, feedback_id: str) -> Feedback:
    found = session.get(Feedback, feedback_id)
    if found is None or found.owner != owner:
        raise Missing("There is no such rating. It may have been taken back.")
    mask_later_secrets(session, found, "earlier", "rated")
    return found


def ratings(session: Session, owner: str, wanted: RatingFilter) -> Page[Feedback]:
    query = select(Feedback).options(defer(Feedback.earlier))
    if wanted.rating:
        query = query.filter_by(rating=wanted.rating)
    page = _page(session, query, Feedback, owner, wanted)
    for row in page.rows:
        mask_later_secrets(session, row, "rated")
    return page


def corrections(session: Session, owner: str, wanted: CorrectionFilter) -> Page[LedgerEntry]:
    query = select(LedgerEntry).where(text(f"({IS_CORRECTION})"))
    if wanted.decision:
        query = query.filter_by(event="edited" if wanted.decision == "edited" else "settled")
    page = _page(session, query, LedgerEntry, owner, wanted)
    for entry in page.rows:
        if entry.repeats_arguments:
            whole = session.scalar(select(ARGUMENTS).where(LedgerEntry.id == entry.id))
            set_committed_value(entry, "arguments", whole)
    return page


def arguments_before(session: Session, entries: Iterable[LedgerEntry]) -> dict[int, Any]:
    """For each edit, by its entry's id: the arguments that it replaced."""
    earlier = aliased(LedgerEntry)
    previous = (
        select(earlier.arguments)
        .where(earlier.call_id == LedgerEntry.call_id, earlier.id < LedgerEntry.id)
        .where(~earlier.repeats_arguments)
        .order_by(earlier.id.desc())
        .limit(1)
    )
    edits = LedgerEntry.id.in_([entry.id for entry in entries if entry.event == "edited"])
    return dict([*session.execute(select(LedgerEntry.id, previous.scalar_subquery()).where(edits))])


def versions_in(session: Session, rows: Iterable[Feedback | LedgerEntry]) -> dict[int, Version]:
    ids = {each for row in rows for each in row.prompt_version_ids or ()}
    named = select(PromptVersion.id, Prompt.name, PromptVersion.number).join(Prompt)
    found = session.execute(named.where(PromptVersion.id.in_(ids)))
    return {version_id: Version(name, number) for version_id, name, number in found}


def prompt_names(session: Session, owner: str) -> list[str]:
    names = select(Prompt.name).filter_by(owner=owner).order_by(Prompt.name)
    return list(session.scalars(names.limit(_MOST_CHOICES)))


def _page(
    session: Session,
    query: Select[T],
    table: type[Feedback | LedgerEntry],
    owner: str,
    wanted: RatingFilter | CorrectionFilter,
) -> Page[T]:
    query = query.where(*_conditions(table, owner, wanted))
    query = query.order_by(table.at.desc(), table.id.desc()).limit(wanted.limit + 1)
    found = list(session.scalars(query))
    shown = found[: wanted.limit]
    return Page(shown, cursor_of(shown[-1]) if len(found) > len(shown) else None)


def _conditions(
    table: type[Feedback | LedgerEntry], owner: str, wanted: RatingFilter | CorrectionFilter
) -> Iterator[ColumnElement[bool]]:
    yield table.owner == owner
    if wanted.assistant:
        yield table.assistant == wanted.assistant
    if wanted.before:
        last = wanted.before.partition("-")[2]
        last_id = literal(last if table is Feedback else int(last), table.id.type)
        place = tuple_(literal(moment_of(wanted.before), UtcTime()), last_id)
        yield tuple_(table.at, table.id) < place
    if wanted.prompt or wanted.version:
        versions = select(PromptVersion.id).join(Prompt).where(Prompt.owner == owner)
        if wanted.prompt:
            versions = versions.where(Prompt.name == wanted.prompt)
        if wanted.version:
            versions = versions.where(PromptVersion.number == wanted.version)
        # The ids are stored as `[3,17]`, which both databases can search as `,3,17,`.
        stored = type_coerce(table.prompt_version_ids, Text)
        ids = func.replace(func.replace(stored, "[", ","), "]", ",")
        yield versions.where(ids.like("%," + PromptVersion.id.cast(Text) + ",%")).exists()

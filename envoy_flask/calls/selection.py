"""Many calls at once: what they add up to, which are left out, and deciding those shown."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from statistics import median_low

from sqlalchemy import select

from envoy_flask.calls import approvals, deciding, explaining, pausing
from envoy_flask.calls.services import CallServices
from envoy_flask.db.tables.waiting import Waiting
from envoy_flask.errors import BadInput, Conflict, Missing, NotAllowed
from envoy_flask.person import Person
from envoy_flask.tools.fields import Kinds, kind_at
from envoy_flask.tools.figures import exact_sum, largest, times

TIMES_THE_MEDIAN = 5
_IDENTIFIER = re.compile(r"([._]ids?|[a-z]Ids?)(\.\*)?$")


@dataclass(frozen=True)
class Figure:
    """One numeric field, in one call or across several."""

    sum: Decimal
    largest: Decimal

    @property
    def size(self) -> Decimal:
        return largest([self.sum, self.largest]).copy_abs()


@dataclass(frozen=True)
class Group:
    tool: str
    count: int
    figures: dict[str, Figure]


class Selection:
    """The calls that were `ticked`, by revision, or else all that match the filters.

    A call that needs a closer look is left out of "all". One that was ticked stays, with a warning.
    """

    def __init__(
        self,
        services: CallServices,
        person: Person,
        tool: str | None = None,
        user_id: str | None = None,
        ticked: Mapping[str, int] | None = None,
    ) -> None:
        theirs = select(Waiting).where(approvals.waits_for(services, person))
        with services.store.peek() as session:
            waiting = session.scalars(theirs.order_by(Waiting.tool, *approvals.OLDEST_FIRST)).all()
        if ticked is None:
            chosen = [r for r in waiting if tool in (None, r.tool) and user_id in (None, r.user_id)]
        else:
            chosen = [row for row in waiting if ticked.get(row.id) == row.arguments_revision]
        self.changed = len(ticked) - len(chosen) if ticked else 0
        self._figures = _figures_by_call(services, waiting)
        # A filter must not hide that a call is odd, and nor must the calls that it filters out.
        self._medians = self._medians_of(waiting), self._medians_of(chosen)
        self._without_access = explaining.without_access(services, chosen)
        self.calls: list[Waiting] = []
        self.left_out: list[tuple[Waiting, list[str]]] = []
        self.warned: list[tuple[Waiting, list[str]]] = []
        alike = {(row.owner, row.user_id, row.tool): row for row in chosen}
        paused = {key for key, row in alike.items() if pausing.holding(services, row)}
        for row in chosen:
            if (row.owner, row.user_id, row.tool) in paused:
                self.left_out.append((row, ["A pause holds it."]))
            elif (doubts := self._doubts(row)) and ticked is None:
                self.left_out.append((row, doubts))
            else:
                self.calls.append(row)
                if doubts:
                    self.warned.append((row, doubts))

    @property
    def groups(self) -> list[Group]:
        by_tool = defaultdict(list)
        for row in self.calls:
            by_tool[row.tool].append(row)
        return [Group(tool, len(rows), self._added(rows)) for tool, rows in by_tool.items()]

    def _by_field(self, rows: Iterable[Waiting]) -> dict[tuple[str, str], list[Figure]]:
        found = defaultdict(list)
        for row in rows:
            for path, figure in self._figures[row.id].items():
                found[row.tool, path].append(figure)
        return found

    def _added(self, rows: Iterable[Waiting]) -> dict[str, Figure]:
        return {
            path: Figure(exact_sum(f.sum for f in each), largest(f.largest for f in each))
            for (_, path), each in self._by_field(rows).items()
        }

    def _medians_of(self, rows: Iterable[Waiting]) -> dict[tuple[str, str], Decimal]:
        """The lower median, so that one of two calls can stand out."""
        return {key: median_low(f.size for f in each) for key, each in self._by_field(rows).items()}

    def _doubts(self, row: Waiting) -> list[str]:
        doubts = ["It carries a warning about outsiders' text."] if row.is_warned else []
        if row.cannot_run:
            doubts.append("As things stand, it cannot run.")
        if warning := self._without_access.get(row.id):
            doubts.append(warning)
        if row.figures is None:
            doubts.append("It has too many numeric fields to add up, so it is in no sum.")
        for path, figure in self._figures[row.id].items():
            median = min(medians[row.tool, path] for medians in self._medians)
            is_large = figure.size and figure.size >= times(median, TIMES_THE_MEDIAN)
            if is_large and not _IDENTIFIER.search(path):
                name, value = path.partition(".")[2], largest([figure.sum, figure.largest])
                doubts.append(f"It stands out: {name} is {value:,f}, and the median {median:,f}.")
        return doubts


def _figures_by_call(
    services: CallServices, rows: Sequence[Waiting]
) -> dict[str, dict[str, Figure]]:
    @cache
    def kinds(owner: str, user_id: str | None, name: str) -> Kinds:
        tool = services.catalog.inventory(owner, user_id).tools.get(name)
        return tool.field_kinds if tool else {}

    def is_decimal(row: Waiting, path: str) -> bool:
        kind = kind_at(kinds(row.owner, row.user_id, row.tool), path)
        return kind in ("number", "undeclared", None)

    return {
        row.id: {
            path: Figure(Decimal(each["sum"]), Decimal(each["largest"]))
            for path, each in (row.figures or {}).items()
            if not each["is_text"] or is_decimal(row, path)
        }
        for row in rows
    }


def decide(
    services: CallServices, person: Person, shown: Mapping[str, int], approve: bool, reason: str
) -> list[str]:
    """None is decided if one has changed. Many take several commits, so that others can write.

    Gives the ids of those decided. They are fewer if a call changed between two commits.
    """
    if not shown:
        raise BadInput("Select a call first.")
    now = select(Waiting.id, Waiting.arguments_revision)
    now = now.where(approvals.waits_for(services, person))
    with services.store.peek() as session:
        current = {row.id: row.arguments_revision for row in session.execute(now)}
    if not shown.items() <= current.items():
        raise Conflict("A call has changed or been decided since the summary. Select them again.")
    pairs, done = list(shown.items()), list[str]()
    for start in range(0, len(pairs), deciding.MOST_AT_ONCE):
        batch = dict(pairs[start : start + deciding.MOST_AT_ONCE])
        try:
            deciding.decide_all(services, person, batch, approve, reason)
        except (Conflict, Missing, NotAllowed):
            if not done:
                raise
            break
        done += batch
    return done

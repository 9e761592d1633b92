"""A ledger entry as pages and exports read it.

Most of a call's entries repeat what another has, and are never shown in its record. So their JSON
stays text until it is asked for, which is also far quicker than loading objects.
"""

from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Select, Text, select, type_coerce
from sqlalchemy.orm import Session

from envoy_flask.db.tables.ledger import WHOLE_ENTRIES, decoded
from envoy_flask.tools.gate_values import Grounds

_FETCHED_AT_ONCE = 25


class Entry(NamedTuple):
    """`LedgerEntry` describes the fields."""

    id: int
    at: datetime
    owner: str
    chat_id: str
    call_id: str
    user_id: str | None
    user_name: str
    tool: str
    event: str
    status: str
    final: bool
    actor_id: str | None
    actor_name: str | None
    role: str | None
    rule: str | None
    reason: str | None
    waited_seconds: float | None
    grant_id: str | None
    voids: bool
    mark: str | None
    via: str | None
    undoes: str | None
    arguments_json: str
    preview_json: str | None
    sources_json: str | None
    grounds_json: str | None

    @property
    def arguments(self) -> Any:
        return decoded("arguments", self.arguments_json)

    @property
    def preview(self) -> Any:
        return decoded("preview", self.preview_json)

    @property
    def sources(self) -> Any:
        return decoded("sources", self.sources_json)

    @property
    def grounds(self) -> Grounds | None:
        return decoded("grounds", self.grounds_json)  # type: ignore[no-any-return]

    @property
    def size(self) -> int:
        """Of the parts that may be long, in characters."""
        parts = self.arguments_json, self.preview_json, self.grounds_json, self.reason
        return sum(map(len, filter(None, parts)))


def _column(field: str) -> Any:
    column = WHOLE_ENTRIES.selected_columns[field.removesuffix("_json")]
    return type_coerce(column, Text) if field.endswith("_json") else column


ENTRIES = select(*map(_column, Entry._fields))


def read_entries(
    session: Session, query: Select[*tuple[Any, ...]], most_chars: int | None = None
) -> list[Entry]:
    """`query` narrows `ENTRIES`. The list ends with the entry that brings it to `most_chars`."""
    if most_chars is None:
        return list(map(Entry._make, session.connection().execute(query).all()))
    found = []
    streamed = query.execution_options(yield_per=_FETCHED_AT_ONCE)
    with session.connection().execute(streamed) as rows:
        for entry in map(Entry._make, rows):
            found.append(entry)
            if (most_chars := most_chars - entry.size) <= 0:
                break
    return found

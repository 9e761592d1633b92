"""Several small queries as one statement: one round trip, and one moment of the database."""

from collections import namedtuple
from typing import Any

from sqlalchemy import cast, literal_column, null, union_all
from sqlalchemy.orm import Session


class Together:
    """Each query has columns of its own in the statement, which are null in the others' rows."""

    def __init__(self, *queries: Any) -> None:
        every = [
            (n, column) for n, query in enumerate(queries) for column in query.selected_columns
        ]
        parts, self._shapes, start = [], [], 1
        for number, query in enumerate(queries):
            columns = (
                (column if of == number else cast(null(), column.type)).label(f"c{place}")
                for place, (of, column) in enumerate(every)
            )
            parts.append(query.with_only_columns(literal_column(str(number)), *columns))
            names = [column.key for column in query.selected_columns]
            shape: Any = namedtuple("shape", names)  # type: ignore[misc]
            self._shapes.append((shape, slice(start, start := start + len(names))))
        self._statement = union_all(*parts)

    def read(self, session: Session, **values: Any) -> list[list[Any]]:
        """The rows of each query."""
        found: list[list[Any]] = [[] for _ in self._shapes]
        for row in session.connection().execute(self._statement, values):
            shape, columns = self._shapes[row[0]]
            found[row[0]].append(shape._make(row[columns]))
        return found

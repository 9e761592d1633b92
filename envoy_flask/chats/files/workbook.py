"""A spreadsheet as text."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from envoy_flask.chats.files.reading import Reading, joined
from envoy_flask.errors import TooLarge

_MOST_CELLS = 2_000_000


def read(name: str, data: bytes, limit: int) -> Reading:
    return Reading(joined(name, _workbook(name, data), limit))


def _workbook(name: str, data: bytes) -> Iterator[str]:
    import openpyxl

    from envoy_flask.chats.files.cell_formats import as_shown

    cells = 0
    with closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as book:
        sheets: list[Any] = book.worksheets
        for sheet in sheets:
            yield f"\n## Sheet: {sheet.title}"
            sheet.reset_dimensions()  # Some programs state a wrong size.
            for row in sheet.iter_rows():
                if (cells := cells + (len(row) or 1)) > _MOST_CELLS:
                    raise TooLarge(f"{name} has more than {_MOST_CELLS:,} cells.")
                if any(cell.value is not None for cell in row):
                    yield _csv_line(as_shown(cell.value, cell.number_format) for cell in row)


def _csv_line(values: Iterable[str]) -> str:
    csv.writer(line := io.StringIO(), lineterminator="\n").writerow(values)
    return line.getvalue().removesuffix("\n").rstrip(",")

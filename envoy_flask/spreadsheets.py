"""CSV that is safe to open in a spreadsheet: every value stays text, and stays in its cell."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from envoy_flask.text import storable

Row = Sequence[Any]

# What makes a spreadsheet read a cell as a formula, with the full-width forms.
_FORMULA = re.compile(r"[\t\r\n]|[\s\ufeff]*[=+\-@＝＋－＠]")
# Excel holds 32,767 in a cell, and reads what follows as new cells, formulas included.
_WIDEST = 32_000
# No character is wider than two, so this many always fit, and a note with them.
_KEPT_CHARS = 15_000
_as_json = json.JSONEncoder(ensure_ascii=False).encode


def csv_text(
    heading: Row, batches: Iterable[Iterable[Row]], whole_at: Callable[[Row], str]
) -> Iterator[str]:
    """`whole_at` gives the address of a row's whole values, for a cell that has to be cut."""
    # Without the byte order mark, Excel does not read it as UTF-8.
    yield "\ufeff" + (_lines([heading], whole_at, csv.QUOTE_MINIMAL) if heading else "")
    for batch in batches:
        yield _lines(batch, whole_at, csv.QUOTE_ALL)


def _lines(rows: Iterable[Row], whole_at: Callable[[Row], str], quoting: Any) -> str:
    text = io.StringIO()
    cells = (
        [None if value is None else _cell(value, row, whole_at) for value in row] for row in rows
    )
    csv.writer(text, quoting=quoting).writerows(cells)
    return storable(text.getvalue())


def _cell(value: object, row: Row, whole_at: Callable[[Row], str]) -> str:
    if isinstance(value, str):
        text = value
    else:
        text = _as_json(value) if isinstance(value, dict | list) else str(value)
    if len(text) > _KEPT_CHARS and _width(text) > _WIDEST:
        # The note comes first, since nobody would scroll to the end of such a cell.
        cut = f"Cut after {_KEPT_CHARS:,} of {len(text):,} characters."
        return f"[{cut} The whole value is at {whole_at(row)} ] {text[:_KEPT_CHARS]}"
    return f"'{text}" if text is value and _FORMULA.match(text) else text


def _width(text: str) -> int:
    """Excel counts an emoji as two. So is a quote here, which the file has twice."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2 + text.count('"')

"""What the readers of each format share: a sheet's facts, the limits, and the lines of CSV."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any
from xml.parsers import expat

from envoy_flask.chats.files.sheets.values import Dress, marked, plain
from envoy_flask.errors import TooLarge

MOST_CELLS = 2_000_000
Attributes = dict[str, str]


@dataclass
class Sheet:
    """What a library's values do not say. Rows and columns count from 0."""

    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    dresses: dict[int, dict[int, Dress]] = field(default_factory=lambda: defaultdict(dict))
    texts: dict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    """These stand in for the library's value: a formula, or more digits than a float holds."""
    struck: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    height: int = 0
    width: int = 0


@dataclass
class Book:
    """One reading of a file: how much it has taken, and what it has left out."""

    name: str
    limit: int
    left_out: Counter[str] = field(default_factory=Counter)
    cells: int = 0
    characters: int = 0

    def take(self, cells: int = 0, characters: int = 0) -> None:
        """Call it before a library loads them: it allocates the whole range, and each copy."""
        self.cells += cells
        self.characters += characters
        if self.cells > MOST_CELLS:
            raise TooLarge(f"{self.name} spans more than {MOST_CELLS:,} cells.")
        if self.characters > self.limit:
            raise TooLarge(
                f"{self.name} unpacks to more than {self.limit:,} bytes (ENVOY_MAX_UNPACKED_BYTES)."
            )

    def lines(self, title: str, sheet: Sheet, rows: Iterable[list[Any]]) -> Iterator[str]:
        yield f"\n## Sheet: {title}"
        writer = csv.writer(line := io.StringIO(), lineterminator="\r\n")
        withheld: set[int] = set()
        rows = iter(rows)
        for number in range(sheet.height):
            values = next(rows, [])
            cells = [it if type(it) is str else plain(it) for it in values]
            texts = sheet.texts.get(number, {})
            for column, text in texts.items():
                cells += [""] * (column + 1 - len(cells))
                cells[column] = text
            for column, dress in sheet.dresses.get(number, {}).items():
                is_number = column < len(values) and type(values[column]) in (int, float)
                if is_number and cells[column][:1] not in ("=", ""):
                    cells[column] = dress(cells[column])
            for column in sheet.struck.get(number, ()):
                if column < len(cells):
                    cells[column] = marked(cells[column], ["strike"])
            if number in sheet.hidden_rows:
                self.left_out["hidden row"] += any(cells)
                continue
            if hidden := sheet.hidden_columns:
                withheld.update(at for at, cell in enumerate(cells) if cell and at in hidden)
                cells = [cell for at, cell in enumerate(cells) if at not in hidden]
            if any(cells):
                writer.writerow(cells)
                yield line.getvalue().removesuffix("\r\n").rstrip(",")
                line.seek(0)
                line.truncate()
        self.left_out["hidden column"] += len(withheld)


def scan(
    part: IO[bytes],
    start: Callable[[str, Attributes], None],
    text: Callable[[str], None] | None = None,
    end: Callable[[str], None] | None = None,
) -> None:
    """Streams XML. Names keep their prefixes, so strict and transitional files read alike."""
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = _no_doctype
    parser.StartElementHandler = start
    parser.CharacterDataHandler = text
    parser.EndElementHandler = end
    with part:
        while chunk := part.read(1 << 20):
            parser.Parse(chunk)
    parser.Parse(b"", True)


def _no_doctype(*_: object) -> None:
    raise ValueError("A spreadsheet has no DOCTYPE, whose entities could grow without end.")

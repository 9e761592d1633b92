"""Word and Excel files as the text that a model gets. It needs the `files` extra."""

import csv
import io
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import Any

from envoy_flask.errors import TooLarge

WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
EXCEL = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_PARTS = {"word/document.xml": WORD, "xl/workbook.xml": EXCEL}
_MOST_CELLS = 2_000_000


def kind_of(name: str, data: bytes, limit: int) -> str | None:
    """None for any other file. Nothing is unpacked: `zipfile` stops at the sizes read here."""
    if not data.startswith(b"PK\x03\x04"):
        return None
    with (
        suppress(zipfile.BadZipFile, ValueError, NotImplementedError),
        zipfile.ZipFile(io.BytesIO(data)) as archive,
    ):
        kind = next((kind for part, kind in _PARTS.items() if part in archive.namelist()), None)
        if kind and sum(part.file_size for part in archive.infolist()) > limit:
            raise _too_large(name, limit)
        return kind
    return None


def text_of(name: str, data: bytes, kind: str, limit: int) -> str:
    lines, size = [], 0
    # One shared string can fill every cell, so the text has a limit of its own.
    for line in _document(data) if kind == WORD else _workbook(name, data):
        if (size := size + len(line)) > limit:
            raise _too_large(name, limit)
        lines.append(line)
    return "\n".join(lines).strip() or "(The file holds no text.)"


def _too_large(name: str, limit: int) -> TooLarge:
    return TooLarge(f"{name} unpacks to more than {limit:,} bytes (ENVOY_MAX_UNPACKED_BYTES).")


def _document(data: bytes) -> Iterator[str]:
    import docx

    document = docx.Document(io.BytesIO(data))
    yield from _blocks(document.element.body)
    margins = (part for section in document.sections for part in (section.header, section.footer))
    for margin in margins:
        if not margin.is_linked_to_previous:
            yield from _blocks(margin.part.element)


def _blocks(parent: Any) -> Iterator[str]:
    """From the XML, as the library's paragraphs leave out tracked insertions and form controls."""
    for child in parent:
        tag = _tag(child)
        if tag == "p":
            yield "".join(map(_run_text, child.iter()))
        elif tag == "tr":
            cells = (cell for cell in child if _tag(cell) in ("tc", "sdt"))
            yield " | ".join(" ".join(_blocks(cell)) for cell in cells)
        else:
            yield from _blocks(child)


def _run_text(element: Any) -> str:
    tag = _tag(element)
    if tag == "tab" and _tag(element.getparent()) == "r":
        return "\t"
    return (element.text or "") if tag == "t" else "\n" if tag == "br" else ""


def _tag(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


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

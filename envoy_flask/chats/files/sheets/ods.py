"""`.ods`. Calamine reads the values, and a pass over the XML finds what it does not give."""

import io
import re
from bisect import bisect_right
from collections.abc import Iterator
from zipfile import ZipFile

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from envoy_flask.chats.files.reading import locked
from envoy_flask.chats.files.sheets.grid import Attributes, Book, Sheet, scan
from envoy_flask.chats.files.sheets.values import Dress, labelled, marked, percent

_CELLS = ("table:table-cell", "table:covered-table-cell")
# Calamine drops these, which would join the numbers on either side.
_BREAKS = {"text:tab": "\t", "text:line-break": "\n"}
_DRAWN = {
    "draw:image": "picture",
    "draw:object": "chart",
    "draw:text-box": "text frame",
    "draw:custom-shape": "shape",
    "office:annotation": "comment",
    "text:a": "link target",
}


def read(data: bytes, book: Book) -> Iterator[str]:
    survey, archive = _Survey(book), ZipFile(io.BytesIO(data))
    if b":encryption-data" in archive.read("META-INF/manifest.xml"):
        raise locked(book.name)
    scan(archive.open("content.xml"), survey.start, survey.text, survey.end)
    with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
        for entry in workbook.sheets_metadata:
            if entry.visible != SheetVisibleEnum.Visible:
                book.left_out["hidden sheet"] += 1
                continue
            values = workbook.get_sheet_by_name(entry.name, load_merged_cells=False)
            rows = values.to_python(skip_empty_area=False, preserve_errors=True)
            yield from book.lines(entry.name, survey.sheets[entry.name], rows)


class _Survey:
    """Rows, cells and spaces can repeat any number of times, so each counts before it is loaded."""

    def __init__(self, book: Book) -> None:
        self.book = book
        self.sheets: dict[str, Sheet] = {}
        self.sheet = Sheet()
        self.rows = self.columns = self.declared = range(0)
        self.hidden_columns: list[range] = []
        self.is_hidden = False
        self.copies = 0
        self.style = ""
        self.marks: dict[str, set[str]] = {}
        self.spans: list[set[str]] = []
        self.pieces: list[str] = []
        self.cell: Attributes = {}
        self.struck_columns: list[range] = []
        self.is_marked = self.in_text = self.in_drawing = False

    def start(self, tag: str, it: Attributes) -> None:
        if tag in _CELLS:
            self.columns = _after(self.columns, it.get("table:number-columns-repeated"))
            self.copies = len(self.rows) * len(self.columns)
            if "table:formula" in it or any(key.startswith("office:") for key in it):
                self._cell(it)
            else:
                self.copies = 0
        elif tag == "table:table-row":
            self.rows = _after(self.rows, it.get("table:number-rows-repeated"))
            self.columns, self.is_hidden = range(0), _is_hidden(it)
        elif tag == "table:table-column":
            self.declared = _after(self.declared, it.get("table:number-columns-repeated"))
            if self._strikes(it.get("table:default-cell-style-name")):
                self.struck_columns.append(self.declared)
            if _is_hidden(it):
                self.hidden_columns.append(self.declared)
        elif tag == "table:table":
            self.sheet = self.sheets[it.get("table:name", "")] = Sheet()
            self.rows, self.declared, self.hidden_columns = range(0), range(0), []
            self.struck_columns = []
        elif tag == "text:s":
            self.book.take(characters=max(int(it.get("text:c", 1)), 0) * self.copies)
            self.text(" ")
        elif tag in _BREAKS:
            self.is_marked |= self.in_text
            self.text(_BREAKS[tag])
        elif tag == "text:p":
            self.in_text = not self.in_drawing
            self.text("\n" if self.pieces else "")
        elif tag == "text:span":
            self.spans.append(self.marks.get(it.get("text:style-name", ""), set()))
        elif tag == "style:style":
            self.style = it.get("style:name", "")
        elif tag == "style:text-properties":
            self.marks[self.style] = set(_marks(it))
        elif tag in _DRAWN:
            self.book.left_out[_DRAWN[tag]] += 1
            self.in_drawing |= tag != "text:a"

    def text(self, piece: str) -> None:
        self.book.take(characters=len(piece) * self.copies)
        if self.in_text and self.copies and piece:
            marks = self.spans[-1] if self.spans else set()
            self.is_marked |= bool(marks)
            self.pieces.append(marked(piece, marks))

    def end(self, tag: str) -> None:
        if tag in _CELLS:
            if self.copies:
                self._close_cell()
            self.copies, self.pieces, self.is_marked = 0, [], False
        elif tag == "text:p":
            self.in_text = False
        elif tag == "text:span":
            self.spans.pop()
        elif tag in _DRAWN:
            self.in_drawing = False
        elif tag == "table:table":
            for span in self.hidden_columns:
                self.sheet.hidden_columns.update(
                    range(span.start, min(span.stop, self.sheet.width))
                )

    def _strikes(self, style: str | None) -> bool:
        return "strike" in self.marks.get(style or "", ())

    def _close_cell(self) -> None:
        text, value = "".join(self.pieces), self.cell.get("office:value")
        is_code = re.fullmatch(r"0[\d -]+", text) and re.sub(r"^[0 -]+|[ -]", "", text) == value
        if self.is_marked or is_code:
            for row in self.rows:
                self.sheet.texts[row].update(dict.fromkeys(self.columns, text))
        if (style := self.cell.get("table:style-name")) is not None:
            struck = list(self.columns) if self._strikes(style) else []
        else:
            at = bisect_right(self.struck_columns, self.columns.start, key=lambda it: it.start)
            is_struck = at and self.columns.start in self.struck_columns[at - 1]
            struck = list(self.columns) if is_struck else []
        for row in self.rows if struck else ():
            self.sheet.struck[row].update(struck)

    def _cell(self, it: Attributes) -> None:
        self.cell = it
        sheet, area = self.sheet, self.sheet.height * self.sheet.width
        sheet.height, sheet.width = self.rows.stop, max(sheet.width, self.columns.stop)
        kind, value = it.get("office:value-type"), it.get("office:value", "")
        formula = it.get("table:formula", "")
        size = len(formula) + len(value) + len(it.get("office:string-value", ""))
        self.book.take(sheet.height * sheet.width - area, size * self.copies)
        if self.is_hidden and self.rows.start not in sheet.hidden_rows:
            sheet.hidden_rows.update(self.rows)
        text = value if len(value) > 15 and value.lstrip("-").isdigit() else ""
        if formula and not kind:
            text = formula.removeprefix("of:")
        dress: Dress | None = percent if kind == "percentage" else None
        if currency := it.get("office:currency"):
            dress = labelled(currency[:10])
        for row in self.rows if text or dress else ():
            if text:
                sheet.texts[row].update(dict.fromkeys(self.columns, text))
            if dress:
                sheet.dresses[row].update(dict.fromkeys(self.columns, dress))


def _marks(it: Attributes) -> Iterator[str]:
    position = it.get("style:text-position", "0")
    if not position.startswith("0"):
        yield "subscript" if position.startswith(("sub", "-")) else "superscript"
    if it.get("style:text-line-through-style", "none") != "none":
        yield "strike"


def _after(last: range, repeats: str | None) -> range:
    return range(last.stop, last.stop + max(int(repeats or 1), 1))


def _is_hidden(it: Attributes) -> bool:
    return it.get("table:visibility", "visible") != "visible"

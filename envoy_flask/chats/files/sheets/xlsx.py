"""`.xlsx`. Calamine reads the values, and a pass over the XML finds what it does not give."""

import io
import posixpath
import re
from collections.abc import Callable, Iterator
from zipfile import ZipFile

from openpyxl.formula.translate import Translator
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils import column_index_from_string
from python_calamine import CalamineWorkbook

from envoy_flask.chats.files.sheets.grid import MOST_CELLS, Attributes, Book, Sheet, scan
from envoy_flask.chats.files.sheets.values import dress_of, marked

_TRUE = ("1", "true")
_DRAWN = {"pic": "picture", "chart": "chart", "txBody": "text frame", "comment": "comment"}
_PRINTED = {page + part for page in ("odd", "even", "first") for part in ("Header", "Footer")}
# The built-in currency formats take their symbol from the reader's locale, so it is not known.
_FORMATS = {str(key): form for key, form in BUILTIN_FORMATS.items() if "$" not in form}


def read(data: bytes, book: Book) -> Iterator[str]:
    package = _Package(data)
    parts = {
        it["Id"]: it["Target"] for it in package.find("_rels/workbook.xml.rels", "Relationship")
    }
    with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
        for entry in package.find("workbook.xml", "sheet"):
            target = parts.get(next((entry[key] for key in entry if key.endswith(":id")), ""), "")
            if entry.get("state", "visible") != "visible":
                book.left_out["hidden sheet"] += 1
            elif not re.search("(chart|dialog|macro)sheets/", target):
                sheet = _survey(package, target.removeprefix("xl/"), book)
                values = workbook.get_sheet_by_name(entry["name"], load_merged_cells=False)
                rows = values.to_python(skip_empty_area=False, preserve_errors=True)
                yield from book.lines(entry["name"], sheet, rows)

    def count(tag: str, _: Attributes) -> None:
        if thing := _DRAWN.get(tag.rpartition(":")[2]):
            book.left_out[thing] += 1

    book.left_out["picture"] += len(package.find("richData/richValueRel.xml", "rel"))
    for path in package.paths:
        if re.fullmatch(r"xl/(drawings/|comments)[^.]*\.xml", path):
            package.scan(f"/{path}", count)


class _Package:
    """The parts that every sheet draws on."""

    def __init__(self, data: bytes) -> None:
        self.archive = ZipFile(io.BytesIO(data))
        self.paths = {it.replace("\\", "/").lower(): it for it in self.archive.namelist()}
        self.folder = "/xl" if "xl/workbook.xml" in self.paths else "/"
        self.struck: set[str] = set()
        forms = self._forms()
        self.forms = {key: it for key, it in forms.items() if it == ";;;" or dress_of(it)}
        self.dates = {
            key for key, it in forms.items() if is_date_format(it) and not is_timedelta_format(it)
        }
        self.lengths: list[int] = []
        self.marked: dict[int, str] = {}
        self.marked_if_struck: dict[int, str] = {}
        self._read_strings()
        # Programs that cannot calculate store 0 for each formula, and ask Excel to do it.
        settings = self.find("workbook.xml", "calcPr")
        self.is_uncalculated = any(it.get("fullCalcOnLoad") in _TRUE for it in settings)

    def scan(
        self,
        path: str,
        start: Callable[[str, Attributes], None],
        text: Callable[[str], None] | None = None,
    ) -> None:
        if path := self._stored(path):
            scan(self.archive.open(path), start, text)

    def find(self, path: str, name: str) -> list[Attributes]:
        found: list[Attributes] = []
        self.scan(
            path,
            lambda tag, it: found.append(it) if it and tag.rpartition(":")[2] == name else None,
        )
        return found

    def _stored(self, path: str) -> str:
        """The archive's name for a path from the workbook's folder."""
        return self.paths.get(posixpath.normpath(posixpath.join(self.folder, path))[1:].lower(), "")

    def _forms(self) -> dict[str, str]:
        """The number format of each cell style. It also notes the styles that strike out."""
        formats, within = dict(_FORMATS), ""
        styles: list[str] = []
        fonts: list[bool] = []
        sections = ("numFmts", "fonts", "cellXfs", "cellStyleXfs", "dxfs")

        def start(tag: str, it: Attributes) -> None:
            nonlocal within
            if (tag := tag.rpartition(":")[2]) in sections:
                within = tag
            elif (within, tag) == ("numFmts", "numFmt"):
                formats[it.get("numFmtId", "")] = it.get("formatCode", "")[:255]
            elif (within, tag) == ("fonts", "font"):
                fonts.append(False)
            elif (within, tag) == ("fonts", "strike") and fonts:
                fonts[-1] = it.get("val", "1") in _TRUE
            elif (within, tag) == ("cellXfs", "xf"):
                if (font := it.get("fontId", "0")).isdecimal() and any(
                    fonts[int(font) : int(font) + 1]
                ):
                    self.struck.add(str(len(styles)))
                styles.append(it.get("numFmtId", "0"))

        self.scan("styles.xml", start)
        return {str(at): formats.get(key, "") for at, key in enumerate(styles)}

    def _read_strings(self) -> None:
        runs = _Runs()

        def start(tag: str, it: Attributes) -> None:
            runs.start(tag.rpartition(":")[2], it)

        def end(tag: str) -> None:
            if runs.end(tag := tag.rpartition(":")[2]) and tag == "si":
                self.marked[len(self.lengths)] = "".join(runs.texts)
            if tag == "si":
                if runs.has_fonts and self.struck:
                    self.marked_if_struck[len(self.lengths)] = "".join(runs.if_struck)
                self.lengths.append(sum(map(len, runs.texts)))

        if path := self._stored("sharedStrings.xml"):
            scan(self.archive.open(path), start, runs.pieces.append, end)


class _Runs:
    """A string's pieces. Calamine joins them bare, which would make 106 of ten to the sixth."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.texts: list[str] = []
        self.marks: set[str] = set()
        self.if_struck: list[str] = []
        """The texts in a struck-out cell, whose font goes to each piece that has none."""
        self.is_marked = self.is_phonetic = self.has_fonts = self.has_own_font = False

    def start(self, tag: str, it: Attributes) -> None:
        if tag == "t":
            self.pieces.clear()
        elif tag in ("si", "is"):
            self.texts, self.marks, self.is_marked, self.is_phonetic = [], set(), False, False
            self.if_struck, self.has_fonts = [], False
        elif tag == "rPr":
            self.has_fonts = self.has_own_font = True
        elif tag == "vertAlign" and it.get("val", "baseline") != "baseline":
            self.marks.add(it["val"])
        elif tag == "strike" and it.get("val", "1") in _TRUE:
            self.marks.add("strike")
        elif tag == "rPh":
            self.is_phonetic = True

    def end(self, tag: str) -> bool:
        """Whether any piece so far has a mark."""
        if tag == "t" and not self.is_phonetic:
            self.texts.append(marked("".join(self.pieces), self.marks))
            self.is_marked |= bool(self.marks)
            self.if_struck.append(marked(self.texts[-1], () if self.has_own_font else ["strike"]))
            self.marks, self.has_own_font = set(), False
        return self.is_marked


def _survey(package: _Package, path: str, book: Book) -> Sheet:
    """It runs for every element, so its state is in local names, which are the quickest."""
    sheet, forms, lengths = Sheet(), package.forms, package.lengths
    runs = _Runs()
    pieces = runs.pieces
    origins: dict[str, tuple[str, int, int]] = {}
    spans: set[tuple[int, int]] = set()
    cell: Attributes = {}
    formula_facts: Attributes = {}
    row = column = bottom = right = -1
    opened, characters, in_extension = "", 0, False

    def close() -> None:
        """Takes in the value or the formula that has just ended."""
        nonlocal bottom, right, characters
        if opened in _PRINTED:
            book.left_out[f"print {opened[-6:].lower()}"] += bool("".join(pieces).strip())
            return
        is_struck = cell.get("s", "0") in package.struck
        if opened == "t":
            if runs.end("t") or is_struck:
                sheet.texts[row][column] = "".join(runs.if_struck if is_struck else runs.texts)
            return
        text, kind = "".join(pieces).strip(), cell.get("t")
        if opened == "f":
            sheet.texts[row][column] = formula(text)
        elif kind == "s":
            if text:
                characters += lengths[index := int(text)]
                if is_struck and index in package.marked_if_struck:
                    sheet.texts[row][column], is_struck = package.marked_if_struck[index], False
                elif index in package.marked:
                    sheet.texts[row][column] = package.marked[index]
        elif (len(text) > 15 and text.lstrip("-").isdigit()) or (
            text[:1] == "-" and cell.get("s") in package.dates
        ):  # Calamine would round the one, and drop the sign of the other to make it a time.
            sheet.texts[row][column] = text
        elif (
            formula_facts
            and (text or kind == "str")
            and not (text == "0" and package.is_uncalculated)
        ):
            sheet.texts[row].pop(column, None)
        if is_struck and opened != "is":
            sheet.struck[row].add(column)
        if form := forms.get(cell.get("s", "0")):
            if dress := dress_of(form):
                sheet.dresses[row][column] = dress
            else:
                sheet.texts[row][column] = ""
                book.left_out["hidden cell"] += opened != "f"
        if row > bottom:
            bottom = row
        if column > right:
            right = column

    def formula(text: str) -> str:
        """A shared formula is written out in its first cell alone."""
        if (key := formula_facts.get("si")) is not None:
            if text:
                origins[f"=shared {key}"] = (f"={text}", row, column)
            else:
                return f"=shared {key}"
        return f"={text}"

    def start(tag: str, it: Attributes) -> None:
        nonlocal opened, cell, formula_facts, row, column, in_extension
        if opened:
            close()
            opened = ""
        if ":" in tag:
            tag = tag.rpartition(":")[2]
        if tag == "c":
            cell, formula_facts, in_extension = it, {}, False
            if place := it.get("r"):
                letters = place.rstrip("0123456789")
                row, column = int(place[len(letters) :]) - 1, column_index_from_string(letters) - 1
            else:
                column += 1
        elif tag in ("v", "t", "is") or (tag == "f" and not in_extension):
            opened = tag
            pieces.clear()
            if tag == "f":
                formula_facts = {"t": "normal"} | it
            elif tag == "is":
                runs.start(tag, it)
        elif tag == "row":
            row, column = int(it.get("r", row + 2)) - 1, -1
            if it.get("hidden") in _TRUE or it.get("ht") == "0":
                sheet.hidden_rows.add(row)
                if len(sheet.hidden_rows) > MOST_CELLS:
                    book.take(MOST_CELLS + 1)
        elif tag == "col" and (it.get("hidden") in _TRUE or it.get("width") == "0"):
            spans.add((max(int(it["min"]), 1) - 1, int(it["max"])))
        elif tag == "extLst":  # Its rules have formulas too.
            in_extension = True
        elif tag in _PRINTED:
            opened = tag
            pieces.clear()
        elif tag == "hyperlink":
            book.left_out["link target"] += any(key.endswith(":id") for key in it)
        else:
            runs.start(tag, it)

    package.scan(path, start, pieces.append)
    if opened:
        close()
    sheet.height, sheet.width = bottom + 1, right + 1
    book.take(sheet.height * sheet.width, characters)
    reached = 0
    for first, last in sorted(spans):
        sheet.hidden_columns.update(range(max(first, reached), min(last, sheet.width)))
        reached = max(reached, last)
    _write_out_shared(sheet, origins, book)
    return sheet


def _write_out_shared(sheet: Sheet, origins: dict[str, tuple[str, int, int]], book: Book) -> None:
    """Only where no value is stored, as moving a formula's references is slow."""
    for row, texts in sheet.texts.items():
        for column, text in texts.items():
            if origin := origins.get(text):
                formula, first_row, first_column = origin
                book.take(characters=len(formula))
                texts[column] = Translator(formula, "A1").translate_formula(
                    row_delta=row - first_row, col_delta=column - first_column
                )

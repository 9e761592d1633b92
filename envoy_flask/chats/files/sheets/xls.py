"""`.xls`. Unlike calamine, xlrd gives its formats and what is hidden."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any

import xlrd

from envoy_flask.chats.files.reading import locked
from envoy_flask.chats.files.sheets.grid import Book, Sheet
from envoy_flask.chats.files.sheets.values import dress_of, marked

# xlrd skips drawings. Each has an OBJ record, which opens with these bytes and then its type.
_OBJECT = re.compile(rb"\x5d\x00..\x15\x00\x12\x00([\x05\x06\x08])\x00", re.DOTALL)
_DRAWN = {b"\x05": "chart", b"\x06": "text frame", b"\x08": "picture"}


def read(data: bytes, book: Book) -> Iterator[str]:
    with _opened(data, book) as workbook:
        formats = {key: it.format_str or "" for key, it in workbook.format_map.items()}
        # The first 164 are built in, and take any currency from the reader's locale.
        formats = {key: form for key, form in formats.items() if key > 163 or "$" not in form}
        forms = {it.xf_index: formats.get(it.format_key, "") for it in workbook.xf_list}
        for index in range(workbook.nsheets):
            source = workbook.sheet_by_index(index)
            book.take(sum(map(source.row_len, range(source.nrows))))
            if source.visibility:
                book.left_out["hidden sheet"] += 1
            else:
                sheet = Sheet(
                    {at for at, it in source.rowinfo_map.items() if it.hidden},
                    {at for at, it in source.colinfo_map.items() if it.hidden},
                    height=source.nrows,
                )
                book.left_out["comment"] += len(source.cell_note_map)
                book.left_out["link target"] += len(source.hyperlink_list)
                yield from book.lines(source.name, sheet, _rows(source, sheet, forms, book))
            workbook.unload_sheet(index)
    book.left_out.update(_DRAWN[kind] for kind in _OBJECT.findall(data))


def _opened(data: bytes, book: Book) -> Any:
    try:
        return xlrd.open_workbook(
            file_contents=data,
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
            ignore_workbook_corruption=True,  # Sound files of some programs fail this check.
            logfile=io.StringIO(),
        )
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise locked(book.name) from None
        raise


def _rows(source: Any, sheet: Sheet, forms: dict[int, str], book: Book) -> Iterator[list[Any]]:
    styles, fonts = source.book.xf_list, source.book.font_list
    struck = {
        it.xf_index
        for it in styles
        if it.font_index < len(fonts) and fonts[it.font_index].struck_out
    }
    for row in range(source.nrows):
        values = []
        for column, cell in enumerate(source.row(row)):
            form = forms.get(cell.xf_index, "")
            values.append(_value(cell, form, source.book.datemode))
            if cell.ctype == xlrd.XL_CELL_TEXT:
                book.take(characters=len(cell.value))
            if runs := source.rich_text_runlist_map.get((row, column)):
                first = (0, styles[cell.xf_index].font_index)
                values[-1] = "".join(_pieces(cell.value, [first, *runs], fonts))
            elif cell.xf_index in struck:
                sheet.struck[row].add(column)
            if form == ";;;" and cell.value != "":
                sheet.texts[row][column] = ""
                book.left_out["hidden cell"] += 1
            elif dress := dress_of(form):
                sheet.dresses[row][column] = dress
        yield values


def _pieces(text: str, runs: list[tuple[int, int]], fonts: list[Any]) -> Iterator[str]:
    for (start, index), (end, _) in zip(runs, [*runs[1:], (len(text), 0)], strict=True):
        font = fonts[index]
        marks = {1: ["superscript"], 2: ["subscript"]}.get(font.escapement, [])
        yield marked(text[start:end], marks + ["strike"] * font.struck_out)


def _value(cell: Any, form: str, epoch: int) -> Any:
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return bool(cell.value)
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return xlrd.error_text_from_code.get(cell.value, "#ERROR")
    if cell.ctype == xlrd.XL_CELL_DATE:
        with suppress(OverflowError, ValueError):
            if any(unit in form.lower() for unit in ("[h", "[m]", "[mm]", "[s")):
                return timedelta(milliseconds=round(cell.value * 86_400_000))
            if cell.value >= 0:
                moment = xlrd.xldate_as_datetime(cell.value, epoch)
                return moment.time() if cell.value < 1 else moment
    return cell.value

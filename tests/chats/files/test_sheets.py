"""Spreadsheets: the stored value is the truth, and what is left out is named."""

import io
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
import xlwt
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.comments import Comment
from openpyxl.drawing.image import Image

from envoy_flask.chats.files.attachments import accept
from envoy_flask.config import Settings
from envoy_flask.errors import BadInput, TooLarge
from envoy_flask.providers import Model
from envoy_flask.providers.messages import Blob
from tests.support.chat_page import PNG

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
SHEET = "xl/worksheets/sheet1.xml"


def text_of(data, name="book"):
    return accept([Blob(name, "", data)], Model("any"), Settings())[0].text


def rows_of(data):
    return text_of(data).partition("## Sheet: Sheet\n")[2].split("\n\n")[0].splitlines()


def saved(book):
    book.save(out := io.BytesIO())
    return out.getvalue()


def zipped(parts):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return out.getvalue()


def parts_of(rows, strings="", after=""):
    archive = zipfile.ZipFile(io.BytesIO(saved(openpyxl.Workbook())))
    return {name: archive.read(name).decode() for name in archive.namelist()} | {
        SHEET: f'<worksheet xmlns="{MAIN}"><sheetData>{rows}</sheetData>{after}</worksheet>',
        "xl/sharedStrings.xml": f'<sst xmlns="{MAIN}">{strings}</sst>',
    }


def ods(rows, more="", manifest=""):
    names = " ".join(
        f'xmlns:{it}="urn:oasis:names:tc:opendocument:xmlns:{it}:1.0"'
        for it in ("office", "table", "text", "style")
    )
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": f'<manifest:manifest xmlns:manifest="m">'
            f"<manifest:file-entry>{manifest}</manifest:file-entry></manifest:manifest>",
            "content.xml": f"<office:document-content {names}><office:automatic-styles>"
            '<style:style style:name="off" style:family="table">'
            '<style:table-properties table:display="false"/></style:style>'
            '<style:style style:name="up" style:family="text">'
            '<style:text-properties style:text-position="super 58%"/></style:style>'
            "</office:automatic-styles><office:body><office:spreadsheet>"
            f'<table:table table:name="Sheet">{rows}</table:table>{more}'
            "</office:spreadsheet></office:body></office:document-content>",
        }
    )


def ods_row(*cells, attributes=""):
    return f"<table:table-row {attributes}>{''.join(cells)}</table:table-row>"


def ods_cell(value, kind="float", more=""):
    return f'<table:table-cell office:value-type="{kind}" office:value="{value}" {more}/>'


def ods_text(text):
    return (
        f'<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>'
    )


VALUES = [
    (-250, "0.00;[Red]0.00", "-250"),
    (-250, "#,##0;(#,##0)", "-250"),
    (-250, '0 "Dr";0 "Cr"', "-250"),
    (2.675, "0.00", "2.675"),
    (1234567890123456, "General", "1234567890123456"),
    (1234567890123456, "0.00E+00", "1234567890123456"),
    (21341234, "00000-0000", "02134-1234"),
    (-42, "00000", "-42"),
    (4.2, "00000", "4.2"),
    (-0.12345, "0%;[Red]0%", "-12.345%"),
    (7, '0"%"', "7 %"),
    (1_250_000, '0.0,,"M"', "1250000"),
    (-1234.5, "#,##0.00\\ [$€-407]", "-1234.5 €"),
    (-1234.5, '_("£"* #,##0.00_);_("£"* \\(#,##0.00\\);_("£"* "-"??_)', "-1234.5 £"),
    (1.5, "# ?/?", "1.5"),
    (True, "General", "TRUE"),
    (date(2026, 3, 4), "mmm yy", "2026-03-04"),
    (datetime.fromisoformat("2026-03-04 15:07:09"), "m/d/yy", "2026-03-04 15:07:09"),
    (time(15, 7), "h:mm AM/PM", "15:07:00"),
    (timedelta(hours=26, minutes=5) / timedelta(days=1), "[h]:mm", "26:05:00"),
    (-0.0625, "[h]:mm", "-1:30:00"),
    (-0.0625, "h:mm", "-0.0625"),
    (21341234, "yyyy-mm-dd", "21341234"),
]


def test_format_never_costs_a_sign_or_a_digit():
    new, old = openpyxl.Workbook(), xlwt.Workbook()
    sheet = old.add_sheet("Sheet")
    for row, (value, form, _) in enumerate(VALUES):
        new.active.cell(row + 1, 1, value).number_format = form
        sheet.write(row, 0, value, xlwt.easyxf(num_format_str=form))
    assert rows_of(saved(old)) == rows_of(saved(new)) == [text for *_, text in VALUES]


def test_id_keeps_more_digits_than_a_float_holds():
    digits = "9007199254740993123"
    assert rows_of(zipped(parts_of(f"<row><c><v>{digits}</v></c></row>"))) == [digits]
    assert rows_of(ods(ods_row(ods_cell(digits)))) == [digits]


def test_formula_stands_in_only_for_a_value_that_was_never_calculated():
    rows = (
        '<row r="1"><c r="A1"><f t="shared" si="0" ref="A1:A2">B1*2</f></c>'
        '<c r="B1"><f>1+2</f><v>3</v></c><c r="C1" t="str"><f>""</f><v/></c></row>'
        '<row r="2"><c r="A2"><f t="shared" si="0"/><v/></c><c r="B2"><f>2+2</f><v>0</v></c></row>'
    )
    rule = '<extLst><ext xmlns:xm="x"><xm:f>Z9</xm:f></ext></extLst>'
    assert rows_of(zipped(parts_of(rows, after=rule))) == ["=B1*2,3", "=B2*2,=2+2"]
    assert rows_of(ods(ods_row('<table:table-cell table:formula="of:=1+2"/>'))) == ["=1+2"]


def test_raised_and_struck_text_is_told_from_plain_digits():
    book = openpyxl.Workbook()
    book.active["A1"] = CellRichText(TextBlock(InlineFont(strike=True), "900"), "750")
    assert rows_of(saved(book)) == ["~~900~~750"]
    string = '<si><r><t>10</t></r><r><rPr><vertAlign val="superscript"/></rPr><t>6</t></r></si>'
    old = xlwt.Workbook()
    old.add_sheet("Sheet").write_rich_text(
        0, 0, ["10", ("6", xlwt.easyfont("escapement superscript"))]
    )
    for data in (
        zipped(parts_of('<row><c t="s"><v>0</v></c></row>', string)),
        saved(old),
        ods(ods_row(ods_text('10<text:span text:style-name="up">6</text:span>'))),
    ):
        assert rows_of(data) == ["10^(6)"]


def test_what_is_hidden_is_left_out_and_named():
    new, old = openpyxl.Workbook(), xlwt.Workbook()
    sheet = old.add_sheet("Sheet")
    table = [["a", "secret", "b"], ["secret"], ["c", "secret", "d"]]
    for row, values in enumerate(table):
        new.active.append(values)
        for column, value in enumerate(values):
            sheet.write(row, column, value)
    new.active.row_dimensions[2].hidden = new.active.column_dimensions["B"].hidden = True
    new.create_sheet("secret").sheet_state = "veryHidden"
    sheet.row(1).hidden = sheet.col(1).hidden = old.add_sheet("secret").visibility = 1
    collapsed = 'table:visibility="collapse"'
    rows = (ods_row(*map(ods_text, it), attributes=collapsed * (len(it) == 1)) for it in table)
    open_document = ods(
        f"<table:table-column/><table:table-column {collapsed}/>{''.join(rows)}",
        '<table:table table:name="secret" table:style-name="off"></table:table>',
    )
    for data in (saved(new), saved(old), open_document):
        assert rows_of(data) == ["a,b", "c,d"]
        assert "secret" not in (text := text_of(data))
        assert all(f"1 hidden {thing}" in text for thing in ("sheet", "row", "column"))


def test_pictures_comments_links_and_blanked_cells_are_named():
    sheet = (book := openpyxl.Workbook()).active
    sheet.append(["a", "secret"])
    sheet["A1"].comment, sheet["A1"].hyperlink = Comment("Why?", "Ann"), "https://a.example"
    sheet["B1"].number_format = ";;;"
    sheet.add_image(Image(io.BytesIO(PNG)))
    assert "secret" not in (text := text_of(saved(book)))
    assert all(f"1 {it}" in text for it in ("picture", "comment", "link target", "hidden cell"))


def test_open_document_keeps_percentages_and_currencies():
    row = ods_row(ods_cell(0.125, "percentage"), ods_cell(-3, "currency", 'office:currency="EUR"'))
    assert rows_of(ods(row)) == ["12.5%,-3 EUR"]


def test_strict_workbook_with_an_empty_fill_is_read():
    parts = parts_of("<row><c><v>12</v></c></row>")
    parts["xl/styles.xml"] = parts["xl/styles.xml"].replace("</fills>", "<fill/></fills>")
    strict = "http://purl.oclc.org/ooxml/spreadsheetml/main"
    assert rows_of(zipped({name: it.replace(MAIN, strict) for name, it in parts.items()})) == ["12"]


def test_small_file_that_would_fill_the_memory_is_refused():
    corners = '<row><c r="A1"><v>1</v></c></row><row><c r="XFD1048576"><v>1</v></c></row>'
    copies = "<row>" + '<c t="s"><v>0</v></c>' * 2000 + "</row>"
    for data in (
        zipped(parts_of(corners)),
        zipped(parts_of(copies, f"<si><t>{'x' * 30_000}</t></si>")),
        ods(ods_row(ods_cell(1), attributes='table:number-rows-repeated="999999999"')),
        ods(ods_row(ods_text('<text:s text:c="9999999999"/>'))),
    ):
        with pytest.raises(TooLarge):
            text_of(data)


def test_empty_cells_that_are_only_styled_do_not_count():
    rows = '<row><c r="A1"><v>1</v></c></row><row><c r="XFD1048576" s="0"/></row>'
    filler = ods_row(
        '<table:table-cell table:number-columns-repeated="16384"/>',
        attributes='table:number-rows-repeated="1048575"',
    )
    assert rows_of(zipped(parts_of(rows))) == rows_of(ods(ods_row(ods_cell(1)) + filler)) == ["1"]


def test_damaged_file_is_called_damaged_and_a_locked_one_is_not():
    (old := xlwt.Workbook()).add_sheet("Sheet").write(0, 0, 1)
    lost = parts_of("")
    del lost[SHEET]
    for data in (
        zipped(parts_of("<row><c>")),
        zipped(lost),
        saved(old)[:1200] + saved(old)[-512:],
        ods("<table:table-row>"),
    ):
        with pytest.raises(BadInput, match="damaged"):
            text_of(data)
    with pytest.raises(BadInput, match="damaged"):
        text_of(saved(openpyxl.Workbook())[:1200], "cut.xlsx")
    with pytest.raises(BadInput, match="has a password"):
        text_of(ods("", manifest="<manifest:encryption-data/>"))


def test_parts_are_found_under_backslashes_and_outside_their_usual_folder():
    parts = parts_of("<row><c><v>12</v></c></row>")
    for old, new in (("/", "\\"), ("xl/", "")):
        moved = {
            name.replace(old, new): it if new else it.replace(old, new)
            for name, it in parts.items()
        }
        assert rows_of(zipped(moved)) == ["12"]


def test_struck_out_cells_are_marked_and_print_headers_named():
    book = openpyxl.Workbook()
    book.active.append([900, "old", CellRichText("900", TextBlock(InlineFont(b=True), "750")), 750])
    for cell in book.active[1][:3]:
        cell.font = openpyxl.styles.Font(strike=True)
    book.active.oddHeader.center.text = "In thousands"
    assert rows_of(saved(book)) == ["~~900~~,~~old~~,~~900~~750,750"]
    assert "1 print header" in text_of(saved(book))
    sheet = (old := xlwt.Workbook()).add_sheet("Sheet")
    sheet.write(0, 0, 900, xlwt.easyxf("font: struck_out on"))
    sheet.write(0, 1, 750)
    assert rows_of(saved(old)) == ["~~900~~,750"]


def test_open_document_keeps_leading_zeros_tabs_and_struck_cells():
    def shown(value, text):
        return ods_cell(value).replace("/>", f"><text:p>{text}</text:p></table:table-cell>")

    style = (
        '<style:style style:name="out">'
        '<style:text-properties style:text-line-through-style="solid"/></style:style>'
    )
    row = ods_row(
        shown(21341234, "02134-1234"),
        shown(4.2, "004"),
        ods_text("1<text:tab/>2"),
        ods_cell(900, more='table:style-name="out"'),
    )
    assert rows_of(ods(style + row)) == ["02134-1234,4.2,1\t2,~~900~~"]


def test_workbook_with_a_password_is_called_that():
    with pytest.raises(BadInput, match="has a password"):
        text_of(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + "EncryptedPackage\0".encode("utf-16-le"))

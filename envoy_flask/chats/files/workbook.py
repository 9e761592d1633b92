"""A spreadsheet as text: each sheet's stored values, as CSV."""

import io
from zipfile import ZipFile

from envoy_flask.chats.files.office import OLE
from envoy_flask.chats.files.reading import Reading, counted, joined
from envoy_flask.chats.files.sheets import ods, xls, xlsx
from envoy_flask.chats.files.sheets.grid import Book


def read(name: str, data: bytes, limit: int) -> Reading:
    if data.startswith(OLE):
        lines = xls.read
    else:
        lines = ods.read if "content.xml" in ZipFile(io.BytesIO(data)).namelist() else xlsx.read
    try:
        text = joined(name, lines(data, book := Book(name, limit)), limit)
    except BaseException as error:
        # Calamine's panic is no `Exception`, and its class cannot be imported.
        if type(error).__name__ == "PanicException":
            raise ValueError(str(error)) from None
        raise
    return Reading(text, [counted(count, noun) for noun, count in book.left_out.items() if count])

"""Office files as the text that a model gets. It needs the `files` extra."""

import io
import zipfile
from contextlib import suppress
from importlib import import_module

from envoy_flask.chats.files.reading import Reading, too_large
from envoy_flask.providers.messages import Blob

WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
EXCEL = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_PARTS = {"word/document.xml": WORD, "xl/workbook.xml": EXCEL}
_READERS = {WORD: "word", EXCEL: "workbook"}
"""Modules with a `read`, imported on first use as their libraries are optional."""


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
            raise too_large(name, limit)
        return kind
    return None


def with_text(name: str, data: bytes, kind: str, limit: int) -> Blob:
    reading: Reading = import_module(f"{__package__}.{_READERS[kind]}").read(name, data, limit)
    text = reading.text or "(The file holds no text.)"
    if left_out := ", ".join(reading.left_out):
        text = f"(Left out of this text: {left_out}.)\n\n{text}"
    return Blob(name, kind, data, text, left_out or None)

"""Office files as the text that a model gets. It needs the `files` extra."""

import io
import zipfile
from contextlib import suppress
from importlib import import_module

from envoy_flask.chats.files.reading import Reading, locked, too_large
from envoy_flask.providers.messages import Blob

WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
EXCEL = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
SLIDES = "application/vnd.openxmlformats-officedocument.presentationml.presentation"
OLD_EXCEL = "application/vnd.ms-excel"
OPEN_SHEET = "application/vnd.oasis.opendocument.spreadsheet"
OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
"""How older Office files begin, and newer ones that have a password."""
_PARTS = {
    "word/document.xml": WORD,
    "word/document2.xml": WORD,
    "ppt/presentation.xml": SLIDES,
    "xl/workbook.xml": EXCEL,
    "workbook.xml": EXCEL,
}
_READERS = {
    WORD: "word",
    SLIDES: "slides",
    EXCEL: "workbook",
    OLD_EXCEL: "workbook",
    OPEN_SHEET: "workbook",
}
"""Modules with a `read`, imported on first use as their libraries are optional."""


def kind_of(name: str, data: bytes, limit: int) -> str | None:
    """None for any other file. No content is unpacked: `zipfile` stops at the sizes read here."""
    if data.startswith(OLE):
        return OLD_EXCEL if _is_old_workbook(name, data) else None
    if not data.startswith(b"PK\x03\x04"):
        return None
    with (
        suppress(zipfile.BadZipFile, ValueError, NotImplementedError),
        zipfile.ZipFile(io.BytesIO(data)) as archive,
    ):
        # Some programs write backslashes, or put the workbook outside `xl`.
        names = {it.replace("\\", "/").lower() for it in archive.namelist()}
        kind = next((kind for part, kind in _PARTS.items() if part in names), None)
        if not kind and "mimetype" in names:
            kind = OPEN_SHEET if archive.open("mimetype").read(46) == OPEN_SHEET.encode() else None
        if kind and sum(part.file_size for part in archive.infolist()) > limit:
            raise too_large(name, limit)
        return kind
    if name.lower().endswith((".docx", ".pptx", ".xlsx", ".xlsm", ".ods")):
        raise ValueError("The archive is cut short or broken.")
    return None


def _is_old_workbook(name: str, data: bytes) -> bool:
    """By the names of its streams. One kind can embed another, and then the file's name decides."""

    def has(*streams: str) -> bool:
        return any(f"{stream}\0".encode("utf-16-le") in data for stream in streams)

    if has("EncryptedPackage") and not has("WordDocument", "PowerPoint Document", "Workbook"):
        raise locked(name)
    return name.lower().endswith(".xls") or (
        has("Workbook", "Book") and not has("WordDocument", "PowerPoint Document")
    )


def with_text(name: str, data: bytes, kind: str, limit: int) -> Blob:
    reading: Reading = import_module(f"{__package__}.{_READERS[kind]}").read(name, data, limit)
    text = reading.text or "(The file holds no text.)"
    if left_out := ", ".join(reading.left_out):
        text = f"(Left out of this text: {left_out}.)\n\n{text}"
    return Blob(name, kind, data, text, left_out or None)

"""Which files a message may carry, judged by their bytes and not by what the browser claims."""

import re
from collections.abc import Mapping, Sequence

from envoy_flask.chats.files import office, photos
from envoy_flask.config import Settings
from envoy_flask.errors import BadInput, Refusal, TooLarge
from envoy_flask.providers.base import Model
from envoy_flask.providers.messages import Blob
from envoy_flask.text import decode, shown_type

ENCODINGS = {
    "windows-1252": "Western European",
    "windows-1250": "Central European",
    "windows-1251": "Cyrillic",
    "windows-1253": "Greek",
    "windows-1254": "Turkish",
    "windows-1255": "Hebrew",
    "windows-1256": "Arabic",
    "windows-1257": "Baltic",
    "cp874": "Thai",
    "cp932": "Japanese, Shift JIS",
    "euc-jp": "Japanese",
    "gb18030": "Simplified Chinese",
    "big5": "Traditional Chinese",
    "cp949": "Korean",
    "mac-roman": "Western European, Mac",
}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")


class UnknownEncoding(BadInput):
    """Text that is not Unicode. A wrong guess would go unnoticed, so the sender is asked."""

    def __init__(self, name: str, position: int, data: bytes) -> None:
        super().__init__(
            f"{name} is not Unicode text. Name its encoding, or save it as UTF-8.", field="files"
        )
        lines = data[:20_000].splitlines()
        # Lines of plain ASCII look the same in every encoding.
        telling = [line[:200] for line in lines if not line.isascii()] or lines
        sample = b"\n".join(telling[:4])
        choices = [
            {"name": name, "label": label, "lines": sample.decode(name, "replace")}
            for name, label in ENCODINGS.items()
        ]
        self.details = {"file": position, "encodings": choices}


def accept(
    files: Sequence[Blob],
    model: Model,
    settings: Settings,
    encodings: Mapping[int, str] | None = None,
) -> list[Blob]:
    """The files as they are to be stored, or a refusal that names the one at fault."""
    if len(files) > settings.max_attachments:
        raise TooLarge(
            f"A message can have {settings.max_attachments} files (ENVOY_MAX_ATTACHMENTS)."
        )
    accepted = []
    for position, file in enumerate(files):
        name = "".join(filter(str.isprintable, re.split(r"[/\\]", file.name)[-1]))[-200:] or "file"
        if len(file.data) > (limit := settings.max_attachment_bytes):
            raise TooLarge(f"{name} is over {limit:,} bytes (ENVOY_MAX_ATTACHMENT_BYTES).")
        if not file.data:
            raise BadInput(f"{name} is empty.", field="files")
        stored = _converted(name, file.data, model, settings.max_unpacked_bytes)
        stored = stored or _as_text(name, position, file.data, (encodings or {}).get(position))
        if obstacle := model.obstacle(stored):
            raise BadInput(
                f"{model.label or model.name} {obstacle}. Remove {name}, or switch the model.",
                field="files",
            )
        accepted.append(stored)
    return accepted


def _converted(name: str, data: bytes, model: Model, limit: int) -> Blob | None:
    """None for a file that can only be text."""
    shown = shown_type(data)
    try:
        if kind := office.kind_of(name, data, limit):
            return office.with_text(name, data, kind, limit)
        if photos.HEIC.match(data) or (shown and shown != "application/pdf"):
            return photos.fitted(Blob(name, shown or "image/heic", data), model)
    except Refusal:
        raise
    except Exception as error:
        # Pillow is stricter than some providers, so a common image type is sent even so.
        if not shown:
            fix = "It may be damaged."
            if isinstance(error, ImportError):
                fix = "An operator can add such files with: pip install 'envoy-flask[files]'"
            raise BadInput(f"{name} cannot be read. {fix}", field="files") from None
    return Blob(name, shown, data) if shown else None


def _as_text(name: str, position: int, data: bytes, encoding: str | None) -> Blob:
    try:
        text = data.decode(encoding) if encoding else decode(data)
    except (LookupError, ValueError):
        if encoding:
            raise BadInput(
                f"{name} is not text in the encoding {encoding[:40]!r}.", field="files"
            ) from None
        if not _CONTROL.search(text := data.decode("latin-1")):
            raise UnknownEncoding(name, position, data) from None
    if _CONTROL.search(text):
        raise BadInput(
            f"{name} is not a PNG, JPEG, GIF, WebP or HEIC image, a PDF, a .docx, .pptx, "
            ".xlsx, .xls or .ods file without a password, or text.",
            field="files",
        )
    return Blob(name, "text/plain", text.encode(errors="replace"))

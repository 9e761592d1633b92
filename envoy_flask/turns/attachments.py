"""Which files a message may carry, judged by their bytes and not by what the browser claims."""

import codecs
import re
from collections.abc import Sequence

from envoy_flask.config import Settings
from envoy_flask.errors import BadInput, TooLarge
from envoy_flask.providers.base import Model
from envoy_flask.providers.messages import Blob

_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF.{4}WEBP", re.DOTALL),
    "application/pdf": re.compile(rb"%PDF-"),
}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")


def accept(files: Sequence[Blob], model: Model, settings: Settings) -> list[Blob]:
    """The files as they are to be stored, or a refusal that names the one at fault."""
    if len(files) > settings.max_attachments:
        raise TooLarge(
            f"A message can have {settings.max_attachments} files (ENVOY_MAX_ATTACHMENTS)."
        )
    accepted = [_identified(file, settings.max_attachment_bytes) for file in files]
    for file in accepted:
        if obstacle := model.obstacle(file):
            raise BadInput(
                f"{model.label or model.name} {obstacle}. Remove {file.name}, or switch the model.",
                field="files",
            )
    return accepted


def _identified(file: Blob, max_bytes: int) -> Blob:
    name = "".join(filter(str.isprintable, re.split(r"[/\\]", file.name)[-1]))[-200:] or "file"
    if len(file.data) > max_bytes:
        raise TooLarge(f"{name} is over {max_bytes:,} bytes (ENVOY_MAX_ATTACHMENT_BYTES).")
    if not file.data:
        raise BadInput(f"{name} is empty.", field="files")
    for media_type, signature in _SIGNATURES.items():
        if signature.match(file.data):
            return Blob(name, media_type, file.data)
    text = _decoded(file.data)
    if text is None or _CONTROL.search(text):
        raise BadInput(
            f"{name} is not a PNG, JPEG, GIF or WebP image, a PDF, or text. "
            "If it is text, save it as UTF-8.",
            field="files",
        )
    return Blob(name, "text/plain", text.encode())


def _decoded(data: bytes) -> str | None:
    """Other encodings cannot be told apart, and a wrong guess would silently change the text."""
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        return None

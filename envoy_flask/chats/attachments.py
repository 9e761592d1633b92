"""Which files a message may carry, judged by their bytes and not by what the browser claims."""

import re
from collections.abc import Sequence
from contextlib import suppress

from envoy_flask.config import Settings
from envoy_flask.errors import BadInput, TooLarge
from envoy_flask.providers.base import Model
from envoy_flask.providers.messages import Blob
from envoy_flask.text import decode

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
    with suppress(UnicodeDecodeError):
        if not _CONTROL.search(text := decode(file.data)):
            return Blob(name, "text/plain", text.encode())
    raise BadInput(
        f"{name} is not a PNG, JPEG, GIF or WebP image, a PDF, or text. "
        "If it is text, save it as UTF-8.",
        field="files",
    )

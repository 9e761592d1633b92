"""A picture as a model takes it: converted, upright and scaled. It needs the `files` extra."""

import io
import re
from typing import Any

from envoy_flask.errors import TooLarge
from envoy_flask.providers.base import Model
from envoy_flask.providers.messages import Blob

HEIC = re.compile(rb".{4}ftyp(hei[cxms]|hev[cx]|m[is]f1)", re.DOTALL)

_MOST_PIXELS = 120_000_000
_SCALED_PIXELS = 4_000_000
"""Models scale a larger picture down themselves."""
_LONGEST_SIDE = 8000
_ORIENTATION = 0x0112


def fitted(file: Blob, model: Model) -> Blob:
    """The file itself, if it needs no change."""
    from pi_heif import register_heif_opener
    from PIL import Image, ImageOps

    register_heif_opener()
    too_large = TooLarge(f"{file.name} has more than {_MOST_PIXELS:,} pixels.")
    try:
        image: Any = Image.open(
            io.BytesIO(file.data), formats=("JPEG", "PNG", "GIF", "WEBP", "HEIF")
        )
    except Image.DecompressionBombError:
        raise too_large from None
    (width, height), side = image.size, model.max_image_side or _LONGEST_SIDE
    if width * height > _MOST_PIXELS:
        raise too_large
    most_bytes = model.max_image_bytes or float("inf")
    fits = max(width, height) <= side and len(file.data) <= most_bytes
    if fits and file.is_image and image.getexif().get(_ORIENTATION, 1) == 1:
        return file

    scale = min(1, side / max(width, height), (_SCALED_PIXELS / (width * height)) ** 0.5)
    image.thumbnail((max(int(width * scale), 1), max(int(height * scale), 1)))
    image = ImageOps.exif_transpose(image)
    if file.media_type == "image/png" and len(data := _saved(image, "PNG")) <= most_bytes:
        return Blob(file.name, "image/png", data)
    page = Image.new("RGBA", image.size, "white")
    image = Image.alpha_composite(page, image.convert("RGBA")).convert("RGB")
    while len(data := _saved(image, "JPEG")) > most_bytes and min(image.size) > 16:
        image = image.reduce(2)
    name = (
        file.name
        if file.media_type == "image/jpeg"
        else f"{file.name.rpartition('.')[0] or file.name}.jpg"
    )
    return Blob(name, "image/jpeg", data)


def _saved(image: Any, kind: str) -> bytes:
    image.save(out := io.BytesIO(), kind, quality=88)
    return out.getvalue()

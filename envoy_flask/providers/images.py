"""An image's size in pixels, read from its header. Nothing is decoded."""

import struct
from contextlib import suppress

_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MAX_SEGMENTS = 1000


def longest_side(data: bytes) -> int:
    """Of a PNG, a JPEG or a GIF. For anything else, or a broken header, 0."""
    sides: tuple[int, ...] = ()
    with suppress(struct.error):
        if data[12:16] == b"IHDR":
            sides = struct.unpack_from(">II", data, 16)
        elif data.startswith(b"GIF8"):
            sides = struct.unpack_from("<HH", data, 6)
        elif data.startswith(b"\xff\xd8"):
            sides = _jpeg_sides(data)
    return max(sides, default=0)


def _jpeg_sides(data: bytes) -> tuple[int, ...]:
    # Segment by segment, as a search would find the frame of the thumbnail in a photo's EXIF.
    position = 2
    for _ in range(_MAX_SEGMENTS):
        lead, marker, length = struct.unpack_from(">BBH", data, position)
        if lead != 0xFF:
            break
        if marker in _JPEG_FRAMES:
            return struct.unpack_from(">HH", data, position + 5)
        position += 1 if marker == 0xFF else 2 + length
    return ()

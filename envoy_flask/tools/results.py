"""The rich forms that a tool may return."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Generic, TypeVar
from urllib.request import DataHandler, Request

from envoy_flask.tools.blocks import Block

T = TypeVar("T", covariant=True)
_UNKNOWN = "application/octet-stream"


@dataclass(frozen=True, init=False)
class File:
    """A file or image, inline. Envoy never fetches a URL or opens a path on a tool's behalf."""

    data: bytes = field(repr=False)
    media_type: str = _UNKNOWN
    name: str = "file"

    def __init__(self, data: bytes | str, media_type: str = _UNKNOWN, name: str = "file") -> None:
        """Text is Base64 or a `data:` URI. Any other stays as it is, and fails the call."""
        with suppress(ValueError):
            if isinstance(data, str) and data.startswith("data:"):
                inline = DataHandler().data_open(Request(data))
                if media_type == _UNKNOWN:
                    media_type = inline.headers.get_content_type()
                data = inline.read()
            elif isinstance(data, str):
                data = base64.b64decode("".join(data.splitlines()), validate=True)
        vars(self).update(data=data, media_type=media_type, name=name)


@dataclass(frozen=True)
class Result(Generic[T]):
    """`value` for the card and the API, with a shorter form for the model, files or blocks."""

    value: T
    _: KW_ONLY
    for_model: Any = None
    files: Sequence[File] = ()
    show: Sequence[Block] = ()

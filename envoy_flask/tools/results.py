"""The rich forms that a tool may return."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Generic, TypeVar

T = TypeVar("T", covariant=True)


@dataclass(frozen=True)
class File:
    """A file or image, inline. Envoy never fetches a URL or opens a path on a tool's behalf."""

    data: bytes = field(repr=False)
    media_type: str = "application/octet-stream"
    name: str = "file"


@dataclass(frozen=True)
class Result(Generic[T]):
    """`value` for the card and the API, with a shorter form for the model, or with files."""

    value: T
    _: KW_ONLY
    for_model: Any = None
    files: Sequence[File] = ()

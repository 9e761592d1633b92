"""What the reader of every kind of document gives back."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from envoy_flask.errors import BadInput, TooLarge


@dataclass
class Reading:
    text: str
    left_out: list[str] = field(default_factory=list)
    """Phrases such as "2 pictures", which the person and the model are both told."""


def joined(name: str, lines: Iterable[str], limit: int) -> str:
    """One stored string can be used many times over, so the text has a limit of its own."""
    kept, size = [], 0
    for line in lines:
        if (size := size + len(line)) > limit:
            raise too_large(name, limit)
        kept.append(line)
    return "\n".join(kept).strip()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def locked(name: str) -> BadInput:
    return BadInput(f"{name} has a password. Save a copy without one.", field="files")


def too_large(name: str, limit: int) -> TooLarge:
    return TooLarge(f"{name} unpacks to more than {limit:,} bytes (ENVOY_MAX_UNPACKED_BYTES).")

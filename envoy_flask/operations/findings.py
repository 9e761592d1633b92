"""What one of `doctor`'s checks has to say."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warn", "FAIL"]
    text: str
    """One line. Unless all is well, it ends with the fix."""


def fine(text: str) -> Finding:
    return Finding("ok", text)


def warning(text: str) -> Finding:
    return Finding("warn", text)


def failure(text: str) -> Finding:
    return Finding("FAIL", text)

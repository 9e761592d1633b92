"""What one of `doctor`'s checks has to say."""

from dataclasses import dataclass
from functools import partial
from typing import Literal


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warn", "FAIL"]
    text: str
    """One line. Unless all is well, it ends with the fix."""


fine = partial(Finding, "ok")
warning = partial(Finding, "warn")
failure = partial(Finding, "FAIL")

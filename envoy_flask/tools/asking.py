"""What a consent rule returns to say why a call must wait, for whom, and how long."""

import math
from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True)
class Ask:
    reason: str
    approver: str | None = None
    """The role that must approve. Without one, the person who is chatting does."""
    expires_in: float | timedelta | None = None
    """Seconds after which an unanswered call is declined."""

    def __post_init__(self) -> None:
        if not isinstance(self.reason, str):
            raise TypeError("Ask's reason must be text.")
        if self.approver is not None and not (isinstance(self.approver, str) and self.approver):
            raise TypeError("Ask's approver must be the name of one role, or None.")
        if self.seconds is not None and not 0 < self.seconds < math.inf:
            raise ValueError("Ask's expires_in must be a positive number of seconds, or None.")

    @property
    def seconds(self) -> float | None:
        if isinstance(self.expires_in, timedelta):
            return self.expires_in.total_seconds()
        return self.expires_in

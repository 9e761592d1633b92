"""A person, as the host's callbacks describe them."""

import hashlib
import re
from dataclasses import dataclass, field
from typing import Any

SHARED_OWNER = "default"
_SETTING = re.compile(r" \(ENVOY_\w+\)|,? (?:or set|or in|which follows from) ENVOY_\w+")


@dataclass(frozen=True)
class Person:
    """Someone as Envoy sees them now. A visitor has no `user`; their `id` is their session's."""

    id: str
    name: str
    owner: str
    roles: frozenset[str] = frozenset()
    user: Any = field(default=None, compare=False, repr=False)
    email: str | None = field(default=None, compare=False, repr=False)

    @classmethod
    def visitor(cls, session_id: str, owner: str) -> "Person":
        return cls(session_id, "Visitor", owner)

    @property
    def is_visitor(self) -> bool:
        return self.user is None

    @property
    def is_admin(self) -> bool:
        return "admin" in self.roles

    @property
    def is_operator(self) -> bool:
        return "operator" in self.roles

    @property
    def tag(self) -> str:
        """Identifies the person to a page's script, which stores unsent text under it."""
        return hashlib.sha256(repr((self.owner, self.id)).encode()).hexdigest()[:16]

    def worded(self, message: str) -> str:
        """A message for a page, without the names of settings unless this person can use them."""
        return message if self.is_admin or self.is_operator else without_settings(message)


def without_settings(message: str) -> str:
    short = _SETTING.sub("", message)
    sentences = (each for each in re.split(r"(?<=[.!?]) ", short) if "ENVOY_" not in each)
    return " ".join(sentences) or "This is not available. Ask whoever runs this site."

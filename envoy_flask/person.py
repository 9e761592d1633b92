"""A person, as the host's callbacks describe them."""

from dataclasses import dataclass, field
from typing import Any

SHARED_OWNER = "default"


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

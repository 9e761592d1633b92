"""What the host application tells Envoy about people."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import Enum
from typing import Any

from envoy_flask.errors import NotAllowed, SetupError
from envoy_flask.person import SHARED_OWNER, Person


@dataclass(frozen=True)
class Host:
    """The host's callbacks. They need an app context, and no Envoy transaction open."""

    current_user: Callable[[], Any] | None = None
    load_user: Callable[[str], Any] | None = None
    authorize: Callable[[Any], bool] | None = None
    roles: Callable[[Any], Iterable[str] | None] | None = None
    owner: Callable[[Any], object] | None = None
    authorize_tool: Callable[[Any, Any], bool] | None = None
    can_decide: Callable[[Any, Any], bool] | None = None
    users: Callable[[str], Iterable[Any]] | None = None
    user_id: Callable[[Any], object] | None = None
    around_call: Callable[[Any], AbstractContextManager[Any]] | None = None
    sign_in_url: str | None = None
    sign_out_url: str | None = None
    home_url: str | None = None
    name: str = "Envoy"

    def admit(self, user: Any) -> Person | None:
        """The person behind a host's user, or None for nobody. Raises for one who is kept out."""
        if hasattr(user, "_get_current_object"):
            user = user._get_current_object()
        if user is None or not _flag(user, "is_authenticated") or not _flag(user, "is_active"):
            return None
        if self.authorize and not _says_yes(self.authorize(user)):
            raise NotAllowed("Your account may not use the assistant. Ask an administrator.")
        owner = self.owner(user) if self.owner else SHARED_OWNER
        if owner is None:
            raise NotAllowed("Your account belongs to no organisation. Ask an administrator.")
        user_id = self.id_of(user)
        roles = (self.roles(user) if self.roles else None) or ()
        if isinstance(roles, str):
            roles = [roles]
        name, email = _name_of(user) or user_id, _field(user, "email")
        email = email if isinstance(email, str) else None
        return Person(user_id, name, str(owner), frozenset(map(_role_name, roles)), user, email)

    def load(self, user_id: str) -> Person | None:
        """A person freshly loaded, or None if they are gone or kept out."""
        return self.admit_quietly(self.load_user(user_id) if self.load_user else None)

    def admit_quietly(self, user: Any) -> Person | None:
        try:
            return self.admit(user)
        except NotAllowed:
            return None

    def id_of(self, user: Any) -> str:
        if self.user_id:
            return str(self.user_id(user))
        if hasattr(user, "get_id"):
            return str(user.get_id())
        if not hasattr(user, "id"):
            raise SetupError(
                "A user has no get_id() or id. Give Envoy user_id=, a function of one."
            )
        return str(user.id)


def _role_name(role: Any) -> str:
    if isinstance(role, str):
        return role
    names = (role.value if isinstance(role, Enum) else None, _field(role, "name"))
    if name := next((name for name in names if isinstance(name, str)), None):
        return name
    raise SetupError(
        f"roles returned a {type(role).__name__}, which has no name. Return the roles' names."
    )


def _field(user: Any, name: str, default: Any = None) -> Any:
    """An object's attribute, or a plain row's column."""
    if not hasattr(user, name) and hasattr(user, "keys") and name in list(user.keys()):
        return user[name]
    return getattr(user, name, default)


def _name_of(user: Any) -> str | None:
    names = (_field(user, key) for key in ("display_name", "name", "username", "email"))
    return next((name for name in names if name and isinstance(name, str)), None)


def _says_yes(answer: object) -> bool:
    # A coroutine, or a method that was not called, is truthy whatever it would have said.
    if inspect.isawaitable(answer) or callable(answer):
        raise SetupError("authorize must return True or False, and cannot be async.")
    return bool(answer)


def _flag(user: Any, name: str) -> bool:
    value = _field(user, name, True)
    return bool(value() if callable(value) else value)

"""Decorators that say who may reach a view. Without one, anyone who is signed in may.

Put them below the route decorator. `guard` enforces them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

ViewT = TypeVar("ViewT", bound=Callable[..., Any])


@dataclass(frozen=True)
class Access:
    roles: tuple[str, ...] = ()
    visitors: bool = False
    anyone: bool = False
    unguarded: bool = False
    sessionless: bool = False
    uploads: bool = False
    agents: bool = False
    repeatable: bool = False


def access_of(view: object) -> Access:
    return getattr(view, "envoy_access", Access())


def _mark(view: ViewT, **marks: Any) -> ViewT:
    view.__dict__["envoy_access"] = replace(access_of(view), **marks)
    return view


def admins(view: ViewT) -> ViewT:
    return _mark(view, roles=(*access_of(view).roles, "admin"))


def operators(view: ViewT) -> ViewT:
    """Together with `admins`, either role will do."""
    return _mark(view, roles=(*access_of(view).roles, "operator"))


def auditors(view: ViewT) -> ViewT:
    """Only for a view that changes nothing. Together with `admins`, either role will do."""
    return _mark(view, roles=(*access_of(view).roles, "auditor"))


def visitors_too(view: ViewT) -> ViewT:
    """Where `<chat_id>` is a chat of this session's visitor, the person is that visitor."""
    return _mark(view, visitors=True)


def agents_too(view: ViewT) -> ViewT:
    """An agent's token is refused by every view without this."""
    return _mark(view, agents=True)


def anyone(view: ViewT) -> ViewT:
    """No one need be signed in. Writes still need a CSRF token."""
    return _mark(view, anyone=True)


def unguarded(view: ViewT) -> ViewT:
    """For probes: no person, session or schema check. The view protects itself."""
    return _mark(view, unguarded=True)


def sessionless(view: ViewT) -> ViewT:
    """For programs that have no token yet. No cookie is read, so there is nothing to forge."""
    return _mark(view, sessionless=True, repeatable=True)


def uploads(view: ViewT) -> ViewT:
    """The body may be large enough for a message's attachments."""
    return _mark(view, uploads=True)


def repeatable(view: ViewT) -> ViewT:
    """Skip `once`'s idempotency check: the view changes nothing, or stores the key itself."""
    return _mark(view, repeatable=True)

"""Which account an identity provider's word stands for, with which roles, and for how long."""

from collections.abc import Mapping
from datetime import timedelta
from itertools import count
from typing import Any

from sqlalchemy.orm import Session

from envoy_flask.audit.mail import is_address
from envoy_flask.config import Settings
from envoy_flask.db.store import Store, advisory_lock
from envoy_flask.db.tables.account import Account
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.change import record_change
from envoy_flask.errors import BadInput, NotAllowed, SetupError
from envoy_flask.person import SHARED_OWNER, Person
from envoy_flask.standalone import accounts

CALLBACK_PATH = "/sign-in/oidc/callback"
_PROVIDER = Person("single sign-on", "Single sign-on", SHARED_OWNER)
_NEEDS = {
    "oidc_issuer": "oidc_client_id",
    "oidc_client_id": "oidc_issuer",
    "oidc_client_secret": "oidc_issuer",
    "oidc_roles": "oidc_roles_claim",
    "oidc_roles_claim": "oidc_roles",
}


class SignOnFailed(NotAllowed):
    """Its message names the cause, and holds no code, token or secret."""


def check_settings(settings: Settings) -> None:
    for name, other in _NEEDS.items():
        if getattr(settings, name) and not getattr(settings, other):
            raise SetupError(f"ENVOY_{name.upper()} is set, so set ENVOY_{other.upper()} too.")
    if not settings.password_sign_in and not settings.oidc_issuer:
        raise SetupError("With ENVOY_PASSWORD_SIGN_IN off, set ENVOY_OIDC_ISSUER to sign in.")
    for roles in (settings.oidc_roles or {}).values():
        try:
            is_exact = accounts.parse_roles(",".join(roles)) == sorted(set(roles))
        except BadInput as refusal:
            raise SetupError(f"ENVOY_OIDC_ROLES is not valid. {refusal.message}") from None
        if not is_exact:
            raise SetupError("ENVOY_OIDC_ROLES is not valid. Write several roles as a JSON list.")


def has_lapsed(settings: Settings, account: Account) -> bool:
    """A provider does not say who has left, so its word holds only for a time."""
    if account.oidc_subject is None:
        return False
    good_for = timedelta(days=settings.oidc_lapse_days)
    return account.confirmed_at is None or account.confirmed_at + good_for <= utc_now()


def unless_lapsed(settings: Settings, account: Account | None) -> Account | None:
    return None if account and has_lapsed(settings, account) else account


def claim_at(claims: object, path: str) -> object:
    """A claim's own name may hold dots, as `https://example.com/roles` does."""
    if not isinstance(claims, Mapping):
        return None
    if path in claims:
        return claims[path]
    parents = (name for name in claims if path.startswith(f"{name}."))
    found = (claim_at(claims[name], path.removeprefix(f"{name}.")) for name in parents)
    return next((value for value in found if value is not None), None)


def admit(store: Store, settings: Settings, claims: Mapping[str, Any]) -> Account:
    """The account for verified claims. Only a mapped value or an admin's link lets anyone in."""
    identity = accounts.Identity.checked(claims["iss"], claims["sub"])
    path = settings.oidc_roles_claim
    roles = _mapped_roles(settings, claims)
    is_shut_out = bool(path) and roles is None
    with store.write() as session:
        advisory_lock(session, "accounts")
        account = accounts.holder_of(session, identity)
        if account is None and roles is not None:
            account = _create(session, identity, claims, roles)
        elif account and path:
            accounts.set_roles(session, account, roles or [], _PROVIDER)
        if account and is_shut_out:
            account.confirmed_at = None
            accounts.sign_out_everywhere(session, account.id)
        elif account and account.is_active:
            account.confirmed_at = utc_now()
    # Raised after the commit, so that someone who is turned away loses what they had.
    if path and is_shut_out:
        lack = "was not sent" if claim_at(claims, path) is None else "gives you no access here"
        raise SignOnFailed(f"The identity provider's claim {path!r} {lack}. Ask an admin.")
    if account is None:
        raise SignOnFailed(
            f"You have no account here. Ask an admin to link one to the subject {identity.subject}"
        )
    if not account.is_active:
        raise SignOnFailed("This account is disabled. Ask an admin.")
    return account


def _mapped_roles(settings: Settings, claims: Mapping[str, Any]) -> list[str] | None:
    """None if the mapping lists none of the claim's values."""
    mapping = settings.oidc_roles or {}
    held = claim_at(claims, settings.oidc_roles_claim or "")
    values = held if isinstance(held, list | dict) else [held]
    listed = [mapping[value] for value in values if isinstance(value, str) and value in mapping]
    return sorted({role for roles in listed for role in roles}) if listed else None


def _create(
    session: Session, identity: accounts.Identity, claims: Mapping[str, Any], roles: list[str]
) -> Account:
    offered = (claims.get(key) for key in ("preferred_username", "email", "name", "sub"))
    names = (name.strip()[:90].strip() for name in offered if isinstance(name, str))
    name = wanted = next(filter(accounts.is_name, names), "user")
    numbers = count(2)
    while session.get(Account, accounts.id_for(name)):
        name = f"{wanted}-{next(numbers)}"
    account = Account(
        id=accounts.id_for(name), name=name, password_hash="", roles=roles, is_active=True
    )
    account.oidc_issuer, account.oidc_subject = identity
    email, is_verified = claims.get("email"), claims.get("email_verified", True) in (True, "true")
    if isinstance(email, str) and is_address(email) and is_verified:
        account.email = email
    session.add(account)
    after = {"roles": roles}
    record_change(session, SHARED_OWNER, _PROVIDER, "user", account.id, None, after, "created")
    return account

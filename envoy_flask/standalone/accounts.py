"""Finding, adding and changing accounts. No edit leaves the app without an admin."""

import logging
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from pydantic import Field, field_validator
from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from envoy_flask.audit.mail import is_address
from envoy_flask.db import core_rows
from envoy_flask.db.store import Store, advisory_lock
from envoy_flask.db.tables.account import Account, SignIn
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.change import record_change
from envoy_flask.db.tables.grant import end_lapsed, lapsed_grants
from envoy_flask.db.tables.token import revoke_tokens_of
from envoy_flask.errors import BadInput, Conflict, Missing
from envoy_flask.forms import Form, require
from envoy_flask.person import SHARED_OWNER, Person
from envoy_flask.saves import (
    NEW_SECRET,
    Values,
    changed_fields,
    secret_stand_in,
)
from envoy_flask.standalone import passwords

log = logging.getLogger(__name__)

_BY_ID = select(Account.__table__).where(Account.id == bindparam("id"))


class _Entries(Form):
    """What was typed about a user. What is left out is not checked."""

    name: str = ""
    roles: list[str] = Field(default_factory=list)
    password: str = ""
    email: str = ""

    @field_validator("email")
    @classmethod
    def _check_email(cls, email: str) -> str:
        require(not email or is_address(email), "Give one address, such as name@example.com")
        return email

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        # Marks are part of the letters of many scripts. Invisible characters and "/" are kept out.
        spelt = name + id_for(name)
        allowed = all(unicodedata.category(c)[0] in "LMN" or c in " .@+_-'" for c in spelt)
        require(
            allowed and name[:1].isalnum() and len(name) <= 100,
            "A name begins with a letter or digit, has at most 100 characters, "
            "and no signs but . @ + _ - and '",
        )
        return name

    @field_validator("roles", mode="before")
    @classmethod
    def _split_roles(cls, text: str) -> list[str]:
        roles = sorted(set(text.replace(",", " ").split()))
        for role in roles:
            fix = "Use up to 64 letters, digits and . : _ or -"
            require(re.fullmatch(r"\w[\w.:-]{0,63}", role), f"{role[:64]!r} is not a role. {fix}")
            miscased = role != role.lower() and role.lower() in ("admin", "auditor", "operator")
            require(not miscased, f"Write {role!r} in lower case: roles are matched exactly")
        return roles

    @field_validator("password")
    @classmethod
    def _check_password(cls, password: str) -> str:
        require(8 <= len(password) <= 1024, "A password needs from 8 to 1,024 characters")
        return password

    @staticmethod
    def summarize(fields: Mapping[str, str]) -> str:
        return " ".join(fields.values())


class Identity(NamedTuple):
    """A person as an identity provider knows them."""

    issuer: str
    subject: str

    @classmethod
    def checked(cls, issuer: str | None, subject: str) -> Self:
        if not issuer:
            raise BadInput("Single sign-on is not set up. Set ENVOY_OIDC_ISSUER.")
        if not 0 < len(subject) <= 255 or not subject.isprintable():
            raise BadInput("A subject has from 1 to 255 printable characters.", field="subject")
        return cls(issuer, subject)


def is_name(name: str) -> bool:
    try:
        _Entries.checked({"name": name})
    except BadInput:
        return False
    return True


def parse_roles(text: str) -> list[str]:
    return _Entries.checked({"roles": text}).roles


def id_for(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def roles_of(account: Account) -> set[str]:
    """The standalone app has one owner, so its admins are also operators."""
    return {*account.roles, "operator"} if "admin" in account.roles else set(account.roles)


def find(store: Store, name: str) -> Account | None:
    with store.glance() as connection:
        row = connection.execute(_BY_ID, {"id": id_for(name)}).first()
    return core_rows.loaded(Account, row) if row else None


def get(store: Store, name: str) -> Account:
    if account := find(store, name):
        return account
    raise Missing(f"There is no user {name!r}.")


def holder_of(session: Session, identity: Identity) -> Account | None:
    issuer, subject = identity
    return session.scalar(select(Account).filter_by(oidc_issuer=issuer, oidc_subject=subject))


def everyone(store: Store) -> Sequence[Account]:
    with store.peek() as session:
        return session.scalars(select(Account).order_by(Account.id)).all()


def has_admin(session: Session) -> bool:
    role_lists = session.scalars(select(Account.roles).where(Account.is_active)).all()
    return any("admin" in roles for roles in role_lists)


def add(
    store: Store,
    name: str,
    password: str,
    roles: str,
    *,
    email: str = "",
    identity: Identity | None = None,
    first: bool = False,
    by: Person | None = None,
) -> Account:
    """`roles` are as a person types them. With `first`, only while there is no admin."""
    name = name.strip()
    if identity and password:
        raise BadInput("Give a subject or a password, not both.", field="password")
    entries = {"name": name, "roles": roles, "email": email.strip()}
    typed = _Entries.checked(entries | ({} if identity else {"password": password}))
    account = Account(
        email=typed.email or None,
        id=id_for(name),
        name=name,
        password_hash="" if identity else passwords.hashed(password),
        roles=typed.roles,
    )
    with store.write() as session:
        advisory_lock(session, "accounts")
        if first and has_admin(session):
            raise Conflict("This link has been used: there is an admin already.")
        if session.get(Account, account.id):
            raise BadInput(f"There is a user called {name} already.", field="name")
        if identity:
            _link(session, account, identity)
        session.add(account)
        after = {"roles": account.roles}
        record_change(session, SHARED_OWNER, by, "user", account.id, None, after, "created")
    log.info("Added user %s with roles %s", account.id, account.roles)
    return account


def edit(
    store: Store,
    account_id: str,
    opened: Values,
    *,
    roles: str,
    is_active: bool,
    password: str,
    email: str = "",
    keep_tokens: bool = False,
    link: tuple[str | None, str] | None = None,
    by: Person | None = None,
) -> None:
    """An empty `password` keeps the present one. `link` is an issuer and the subject as typed."""
    entries = {"roles": roles, "email": email.strip()}
    typed = _Entries.checked(entries | ({"password": password} if password else {}))
    password_hash = passwords.hashed(password) if password else None
    with store.write() as session:
        advisory_lock(session, "accounts")
        account = session.get_one(Account, account_id)
        posted = {"roles": typed.roles, "active": is_active, "email": typed.email or None}
        if password:
            posted["password"] = NEW_SECRET
        if link:
            posted["subject"] = link[1] or None
        saved = form_fields(account)
        values = saved | changed_fields(opened, posted, saved)
        was_admin, before = _is_admin(account), _on_record(account)
        account.roles, account.email = values["roles"], values["email"]
        account.is_active = is_active = values["active"]
        account.revision += 1
        if was_admin and not has_admin(session):
            raise BadInput(_only_admin(account), field="roles" if is_active else "is_active")
        if link and values["subject"] != account.oidc_subject:
            _link(session, account, Identity.checked(*link) if link[1] else None)
        if password_hash:
            _give_password(account, password_hash)
        after = _on_record(account) | ({"password": "new"} if password_hash else {})
        record_change(session, SHARED_OWNER, by, "user", account_id, before, after)
        _end_lapsed_grants(session, account)
        if password_hash or not is_active:
            sign_out_everywhere(session, account_id)
        if password_hash and not keep_tokens:
            revoke_tokens_of(session, account_id)
    log.info("Edited user %s: roles %s, active %s", account_id, account.roles, is_active)


def set_password(
    store: Store, account_id: str, password: str, *, keep_tokens: bool = False
) -> Account:
    _Entries.checked({"password": password})
    password_hash = passwords.hashed(password)
    with store.write() as session:
        advisory_lock(session, "accounts")
        account = session.get_one(Account, account_id)
        _give_password(account, password_hash)
        sign_out_everywhere(session, account_id)
        if not keep_tokens:
            revoke_tokens_of(session, account_id)
    log.info("Set the password of user %s", account_id)
    return account


def set_link(store: Store, account_id: str, identity: Identity | None) -> None:
    with store.write() as session:
        advisory_lock(session, "accounts")
        account = session.get_one(Account, account_id)
        before = _on_record(account)
        _link(session, account, identity)
        account.revision += 1
        record_change(session, SHARED_OWNER, None, "user", account_id, before, _on_record(account))


def set_roles(session: Session, account: Account, roles: list[str], by: Person) -> None:
    """For the identity provider, which may take the role from the last admin too."""
    if roles != account.roles:
        before, account.roles = _on_record(account), roles
        account.revision += 1
        record_change(session, SHARED_OWNER, by, "user", account.id, before, _on_record(account))
        _end_lapsed_grants(session, account)


def remove(store: Store, name: str) -> None:
    """Only for forgetting a person. Otherwise the next user of the name inherits their data."""
    with store.write() as session:
        advisory_lock(session, "accounts")
        if account := session.get(Account, id_for(name)):
            sign_out_everywhere(session, account.id)
            revoke_tokens_of(session, account.id)
            session.delete(account)
            if _is_admin(account) and not has_admin(session):
                raise BadInput(_only_admin(account))


def form_fields(account: Account) -> dict[str, Any]:
    password = secret_stand_in(account.password_hash)
    personal = {"email": account.email, "password": password, "subject": account.oidc_subject}
    return _on_record(account) | personal


def _link(session: Session, account: Account, identity: Identity | None) -> None:
    holder = holder_of(session, identity) if identity else None
    if holder and holder is not account:
        raise BadInput(
            f"That subject is linked to {holder.name}. Unlink it first.", field="subject"
        )
    if identity is None and account.oidc_subject is None:
        raise BadInput(f"{account.name} is not linked.")
    if account.oidc_subject and holder is not account:
        # Whoever had the old subject holds them, and their leaving would no longer end them.
        revoke_tokens_of(session, account.id)
    account.oidc_issuer, account.oidc_subject = identity or (None, None)
    # A password would outlive their leaving the provider.
    account.password_hash, account.confirmed_at = "", utc_now()
    sign_out_everywhere(session, account.id)


def _give_password(account: Account, password_hash: str) -> None:
    if account.oidc_subject:
        message = f"{account.name} uses single sign-on. Unlink them to give them a password."
        raise BadInput(message, field="password")
    account.password_hash = password_hash


def _end_lapsed_grants(session: Session, account: Account) -> None:
    now = Person(account.id, account.name, SHARED_OWNER, frozenset(roles_of(account)))
    end_lapsed(session, lapsed_grants(session, account.id, now if account.is_active else None))


def _on_record(account: Account) -> dict[str, Any]:
    link = {"subject": account.oidc_subject} if account.oidc_subject else {}
    return {"roles": account.roles, "active": account.is_active, **link}


def _is_admin(account: Account) -> bool:
    return account.is_active and "admin" in account.roles


def _only_admin(account: Account) -> str:
    return f"{account.name} is the only admin. Make someone else an admin first."


def sign_out_everywhere(session: Session, account_id: str) -> None:
    session.execute(delete(SignIn).where(SignIn.account_id == account_id))

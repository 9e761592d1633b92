"""The admin's pages that add, edit and disable users."""

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from envoy_flask.blueprints.access import admins
from envoy_flask.blueprints.admin.editing import configuration, known_roles
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.form_pages import Page, render_form
from envoy_flask.blueprints.view import notify
from envoy_flask.calls import lapses
from envoy_flask.catalog.doubts import similar_role
from envoy_flask.db.tables.account import Account
from envoy_flask.errors import BadInput, Refusal
from envoy_flask.saves import (
    Overtaken,
    read_opened,
)
from envoy_flask.standalone import accounts, sessions, sign_on

bp = Blueprint("users", __name__, url_prefix="/users")


@bp.get("")
@admins
def index() -> str:
    everyone = accounts.everyone(rt.store)
    lapsed = {each.id for each in everyone if sign_on.has_lapsed(rt.settings, each)}
    return render_template("envoy/accounts/users.html", accounts=everyone, lapsed=lapsed)


@bp.route("/new", methods=["GET", "POST"])
@admins
def new() -> ResponseReturnValue:
    if request.method != "POST":
        return _form(None)
    name, password, roles = (request.form.get(key, "") for key in ("name", "password", "roles"))
    subject, email = (request.form.get(key, "").strip() for key in ("subject", "email"))
    try:
        is_linked = subject or not rt.settings.password_sign_in
        identity = (
            accounts.Identity.checked(rt.settings.oidc_issuer, subject) if is_linked else None
        )
        account = accounts.add(
            rt.store, name, password, roles, email=email, identity=identity, by=person()
        )
    except BadInput as refusal:
        return _form(None, refusal)
    notify(f"Added {account.name}.")
    _doubt_new_roles(account.id)
    return redirect(url_for(".index"), 303)


@bp.route("/<name>/edit", methods=["GET", "POST"])
@admins
def edit(name: str) -> ResponseReturnValue:
    account = accounts.get(rt.store, name)
    if request.method != "POST":
        return _form(account)
    subject = request.form.get("subject")
    try:
        accounts.edit(
            rt.store,
            account.id,
            read_opened(request.form),
            roles=request.form.get("roles", ""),
            is_active="is_active" in request.form,
            password=request.form.get("password", ""),
            email=request.form.get("email", ""),
            keep_tokens="keep_tokens" in request.form,
            link=None if subject is None else (rt.settings.oidc_issuer, subject.strip()),
            by=person(),
        )
    except (BadInput, Overtaken) as refusal:
        return _form(account, refusal)
    lapses.deny_calls_of_ended_tokens(rt.calls)
    _doubt_new_roles(account.id)
    if account.id == person().id:
        account = accounts.get(rt.store, name)
        if request.form.get("password"):
            sessions.begin(rt.store, account)
        if "admin" not in account.roles:
            return redirect(f"{request.script_root}/", 303)
    notify(f"Saved {account.name}.")
    return redirect(url_for(".index"), 303)


def _doubt_new_roles(account_id: str) -> None:
    others = [each for each in rt.people.of(person().owner) if each.id != account_id]
    known = {"admin", "auditor", "operator", *known_roles(configuration(), others)}
    for role in sorted(set(accounts.get(rt.store, account_id).roles) - known):
        if hint := similar_role(role, known):
            notify(f"Nothing else names the role {role!r}.{hint}", "warning")


def _form(account: Account | None, refusal: Refusal | None = None) -> Page:
    held = {role for other in accounts.everyone(rt.store) for role in other.roles}
    saved = accounts.form_fields(account) if account else {}
    return render_form(
        "envoy/accounts/user.html",
        saved,
        refusal,
        account=account,
        roles_in_use=sorted(held),
        has_provider=bool(rt.settings.oidc_issuer),
        has_passwords=rt.settings.password_sign_in,
        maps_roles=bool(rt.settings.oidc_roles),
    )

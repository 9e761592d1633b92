"""`users`: the standalone app's accounts, for a first admin or a lost password."""

import sys

import click

from envoy_flask.calls import lapses
from envoy_flask.cli import pass_runtime
from envoy_flask.db.store import Store
from envoy_flask.errors import SetupError
from envoy_flask.runtime import Runtime
from envoy_flask.standalone import accounts, rescue, sign_on

_password_stdin = click.option(
    "--password-stdin", is_flag=True, help="Read the password from standard input; do not ask."
)


@click.group("users")
def command() -> None:
    """Add and list the standalone app's users, set a password, or link them to single sign-on."""


@command.command()
@click.argument("name")
@click.option("--role", "roles", multiple=True, help="A role, such as admin. May be repeated.")
@_password_stdin
@pass_runtime
def add(rt: Runtime, name: str, roles: tuple[str, ...], password_stdin: bool) -> None:
    """Add the user NAME."""
    store = _store_of_accounts(rt)
    account = accounts.add(store, name, _read_password(password_stdin), ",".join(roles))
    click.echo(f"Added {account.name}.")


@command.command()
@click.argument("name")
@_password_stdin
@click.option(
    "--revoke-tokens/--keep-tokens", default=True, help="Their API tokens are revoked, unless kept."
)
@pass_runtime
def password(rt: Runtime, name: str, password_stdin: bool, revoke_tokens: bool) -> None:
    """Set NAME's password, sign them out everywhere, and revoke their API tokens."""
    store = _store_of_accounts(rt)
    account = accounts.get(store, name)
    new = _read_password(password_stdin)
    accounts.set_password(store, account.id, new, keep_tokens=not revoke_tokens)
    click.echo(f"Set the password of {account.name}.")
    if revoke_tokens:
        lapses.deny_calls_of_ended_tokens(rt.calls)
        click.echo("Any API tokens that they had are revoked.")


@command.command()
@click.argument("name")
@click.argument("subject")
@pass_runtime
def link(rt: Runtime, name: str, subject: str) -> None:
    """Let the identity provider's SUBJECT sign in as NAME, in place of a password."""
    account = accounts.get(_store_of_accounts(rt), name)
    identity = accounts.Identity.checked(rt.settings.oidc_issuer, subject)
    accounts.set_link(rt.store, account.id, identity)
    click.echo(f"Linked {account.name}. They are signed out, and have no password.")


@command.command()
@click.argument("name")
@pass_runtime
def unlink(rt: Runtime, name: str) -> None:
    """End NAME's single sign-on, sign them out, and revoke their API tokens."""
    account = accounts.get(_store_of_accounts(rt), name)
    accounts.set_link(rt.store, account.id, None)
    lapses.deny_calls_of_ended_tokens(rt.calls)
    click.echo(f"Unlinked {account.name}. They need a password or a new link to sign in.")


@command.command()
@click.argument("name")
@pass_runtime
def code(rt: Runtime, name: str) -> None:
    """Print a code that signs NAME in once, for when single sign-on does not work."""
    account = accounts.get(_store_of_accounts(rt), name)
    if not rt.settings.oidc_issuer:
        raise SetupError("Single sign-on is not set up. Run: envoy-flask users password NAME")
    made = rescue.code_for(rt, account)
    page = f"{rt.settings.public_url or ''}/sign-in/code"
    click.echo(f"Enter this at {page} within 15 minutes. It works once:\n\n    {made}")


@command.command("list")
@pass_runtime
def list_users(rt: Runtime) -> None:
    """Show each user's name, state and roles."""
    for account in accounts.everyone(_store_of_accounts(rt)):
        state = "active" if account.is_active else "disabled"
        if account.is_active and sign_on.has_lapsed(rt.settings, account):
            state = "lapsed"
        click.echo(f"{account.name}\t{state}\t{', '.join(account.roles)}")


def _store_of_accounts(rt: Runtime) -> Store:
    if not rt.standalone:
        raise SetupError("This app has users of its own. Manage them there.")
    return rt.store


def _read_password(from_stdin: bool) -> str:
    if from_stdin:
        return sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
    return str(click.prompt("Password", hide_input=True, confirmation_prompt=True))

"""`upgrade`, `reseal` and `forget`: commands that change what is stored."""

from contextlib import suppress

import click
from flask import current_app
from flask.cli import with_appcontext

from envoy_flask.audit.forgetting import forget
from envoy_flask.cli import pass_runtime
from envoy_flask.db import schema
from envoy_flask.db.seal import chain
from envoy_flask.errors import SetupError
from envoy_flask.operations import keys
from envoy_flask.runtime import Runtime
from envoy_flask.standalone import accounts


@click.command("upgrade")
@with_appcontext
def upgrade() -> None:
    """Create or update Envoy's tables. Safe to repeat, and to start twice at once."""
    store = current_app.extensions["envoy"].store
    if schema.upgrade(store):
        click.echo(
            "The SQLite file is now in WAL mode, for every program that opens it. It has -wal and "
            "-shm files beside it, so back it up with sqlite3's .backup, not by copying.",
            err=True,
        )
    click.echo("The database is up to date.")
    with suppress(SetupError), store.read() as session:
        if tip := chain.tip_of(session):
            click.echo(f"The ledger's seal speaks from {tip.began:%Y-%m-%d %H:%M} UTC.", err=True)


@click.command("reseal")
@pass_runtime
def reseal(rt: Runtime) -> None:
    """Encrypt stored secrets under the current secret key, after rotating it."""
    count = keys.reseal(rt)
    click.echo(f"Secrets encrypted again: {count}. None needs ENVOY_OLD_SECRET_KEYS now.")


@click.command("forget")
@click.argument("name")
@click.option("--delete-account", is_flag=True, help="Delete their standalone account as well.")
@click.option("--yes", is_flag=True, help="Do not ask for confirmation.")
@pass_runtime
def forget_person(rt: Runtime, name: str, delete_account: bool, yes: bool) -> None:
    """Erase the chats of the user NAME (in a host, the user's id) and anonymise the rest.

    The user need not exist any more.
    """
    if delete_account and not rt.standalone:
        raise SetupError("This app has users of its own. Leave out --delete-account.")
    if not yes:
        click.confirm(f"Forget {name}? This cannot be undone.", abort=True)
    user_id = accounts.id_for(name) if rt.standalone else name
    if delete_account:
        accounts.remove(rt.store, user_id)
    forgotten = forget(rt.chats, user_id)
    click.echo(f"Chats erased: {forgotten.chats:,}.")
    click.echo(f"Ledger entries anonymised: {forgotten.ledger_entries:,}.")
    if not (forgotten.chats or forgotten.ledger_entries):
        click.echo(f"If you expected some, check that {name!r} is the user's id.")


COMMANDS = [upgrade, reseal, forget_person]

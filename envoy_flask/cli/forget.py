"""`forget`: erase a person's chats and anonymise what stays."""

import click

from envoy_flask.audit.forgetting import forget
from envoy_flask.cli import pass_runtime
from envoy_flask.errors import SetupError
from envoy_flask.runtime import Runtime
from envoy_flask.standalone import accounts


@click.command("forget")
@click.argument("name")
@click.option("--delete-account", is_flag=True, help="Delete their standalone account as well.")
@click.option("--yes", is_flag=True, help="Do not ask for confirmation.")
@pass_runtime
def command(rt: Runtime, name: str, delete_account: bool, yes: bool) -> None:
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

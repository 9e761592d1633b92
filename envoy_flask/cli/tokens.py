"""`tokens`: make an API token without a browser."""

import click

from envoy_flask.cli import pass_runtime
from envoy_flask.db.tables.token import issue_token
from envoy_flask.errors import Missing
from envoy_flask.runtime import Runtime


@click.group("tokens")
def command() -> None:
    """Make API tokens. Their holders revoke them on the API tokens page."""


@command.command()
@click.argument("name")
@click.option("--label", default="Command line", help="What the token is for.")
@pass_runtime
def create(rt: Runtime, name: str, label: str) -> None:
    """Print a new token for the user NAME (in a host, the user's id)."""
    try:
        holder = rt.host.load(name)
    except ValueError as error:
        # A host that expects a number, given a name.
        raise Missing(f"load_user cannot read {name!r}: {error}. Give the user's id.") from error
    if holder is None:
        fix = "See: envoy-flask users list" if rt.standalone else "Give an id that load_user knows."
        raise Missing(f"There is no user {name!r} who may use Envoy. {fix}")
    with rt.store.write() as session:
        token = issue_token(session, holder.id, label)
    click.echo(token)

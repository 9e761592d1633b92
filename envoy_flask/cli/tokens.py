"""`tokens`: make an API token without a browser."""

from typing import Any

import click

from envoy_flask.catalog import tokens
from envoy_flask.cli import pass_runtime
from envoy_flask.errors import Missing
from envoy_flask.runtime import Runtime


@click.group("tokens")
def command() -> None:
    """Make API tokens. Their holders revoke them on the API tokens page."""


@command.command()
@click.argument("name")
@click.option("--label", default="Command line", help="What the token is for.")
@click.option("--days", type=click.IntRange(1, 3650), help="It expires after this many.")
@click.option("--agent", is_flag=True, help="It can make calls in its toolsets, and nothing else.")
@click.option("--toolset", "toolsets", multiple=True, help="For an agent. May be repeated.")
@click.option("--trusted", is_flag=True, help="The agent reads nothing that outsiders wrote.")
@pass_runtime
def create(rt: Runtime, /, name: str, toolsets: tuple[str, ...], **options: Any) -> None:
    """Print a new token for the user NAME (in a host, the user's id)."""
    try:
        holder = rt.host.load(name)
    except ValueError as error:
        # A host that expects a number, given a name.
        raise Missing(f"load_user cannot read {name!r}: {error}. Give the user's id.") from error
    if holder is None:
        fix = "See: envoy-flask users list" if rt.standalone else "Give an id that load_user knows."
        raise Missing(f"There is no user {name!r} who may use Envoy. {fix}")
    click.echo(tokens.create(rt.catalog, holder, tokens.NewToken(**options), toolsets))

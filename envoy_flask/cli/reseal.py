"""`reseal`: finish a change of the secret key."""

import click

from envoy_flask.cli import pass_runtime
from envoy_flask.operations import keys
from envoy_flask.runtime import Runtime


@click.command("reseal")
@pass_runtime
def command(rt: Runtime) -> None:
    """Encrypt stored secrets under the current secret key, after rotating it."""
    count = keys.reseal(rt)
    click.echo(f"Secrets encrypted again: {count}. None needs ENVOY_OLD_SECRET_KEYS now.")

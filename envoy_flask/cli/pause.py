"""`pause` and `resume`: the operator's emergency stop."""

import click

from envoy_flask.calls import pausing, resuming
from envoy_flask.cli import pass_runtime
from envoy_flask.runtime import Runtime


@click.command("pause")
@click.option("--reason", default="", help="Shown to everyone but visitors.")
@pass_runtime
def pause(rt: Runtime, reason: str) -> None:
    """Let no write or send start, for any owner, until `resume`. Reads go on."""
    pausing.pause(rt.calls, None, pausing.PauseRequest.checked({"reason": reason}).reason)
    click.echo("Writes and sends are paused for all owners. Calls that have started will finish.")


@click.command("resume")
@pass_runtime
def resume(rt: Runtime) -> None:
    """End the pause that `pause` began."""
    has_ended = resuming.resume(rt.calls, None)
    click.echo("The pause has ended." if has_ended else "No operator's pause was in force.")
    if owners := pausing.paused_owners(rt.store):
        click.echo(f"Still paused by their own admins: {', '.join(owners)}.")


COMMANDS = [pause, resume]
